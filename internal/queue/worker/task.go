package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"guard/internal/queue"
	"guard/internal/state"
)

// task is the little that a worker remembers of a due job.
type task struct {
	entry     state.Entry
	key       string
	createdAt time.Time
	// expiresAt and waitEndsAt are by this process's clock, and zero where the job has no such limit.
	expiresAt, waitEndsAt time.Time

	// ctx ends when the job leaves the due index, or the worker stops.
	ctx      context.Context
	withdraw context.CancelFunc

	// phase and granted belong to the pool.
	phase   phase
	granted chan struct{}
}

func (t *task) compare(other *task) int {
	return cmp.Or(t.entry.Due.Compare(other.entry.Due), t.createdAt.Compare(other.createdAt), t.entry.Compare(other.entry))
}

// reconcile withdraws the tasks that are no longer listed, and returns the entries that are new.
func (d *dispatcher) reconcile(entries []state.Entry) (fresh []state.Entry) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	listed := make(map[state.Entry]bool, len(entries))
	for _, entry := range entries {
		listed[entry] = true
		if d.tasks[entry] == nil && !d.done[entry] {
			fresh = append(fresh, entry)
		}
	}
	maps.DeleteFunc(d.done, func(entry state.Entry, _ bool) bool { return !listed[entry] })
	for entry, t := range d.tasks {
		if !listed[entry] {
			t.withdraw()
			if d.dequeue(t) {
				delete(d.tasks, entry)
			}
		}
	}
	return fresh
}

// take makes tasks of new entries. It only reads, so no lock that someone else holds can stall the dispatcher.
func (d *dispatcher) take(ctx context.Context, entries []state.Entry) error {
	var pending []*task
	defer func() {
		slices.SortFunc(pending, (*task).compare)
		d.enqueue(pending)
	}()
	for _, entry := range entries {
		job, snapshot, err := d.Queue.Inspect(ctx, entry.Job)
		if errors.Is(err, state.ErrUnavailable) || ctx.Err() != nil {
			return err
		}
		t := d.newTask(ctx, entry)
		if isStale(job, err) || err == nil && job.State == queue.Running {
			d.goroutines.Go(func() { d.follow(t.ctx, t, "") })
			continue
		}
		if err == nil {
			err = d.Queue.Verify(job)
		}
		if err != nil {
			d.Queue.Warn(fmt.Errorf("job %s is skipped: %w", entry.Job, err))
			d.drop(t, true)
			continue
		}
		t.describe(job.Spec, snapshot.Now)
		pending = append(pending, t)
	}
	return nil
}

func (d *dispatcher) newTask(ctx context.Context, entry state.Entry) *task {
	t := &task{entry: entry}
	t.ctx, t.withdraw = context.WithCancel(ctx)
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.tasks[entry] = t
	return t
}

func (t *task) describe(spec queue.JobSpec, storeTime time.Time) {
	local := func(at time.Time) time.Time { return time.Now().Add(at.Sub(storeTime) + time.Millisecond) }
	t.key, t.createdAt = spec.Call.Key, spec.CreatedAt
	if spec.Expire > 0 {
		t.expiresAt = local(spec.DueAt.Add(spec.Expire))
	}
	if limit, limited := spec.WaitLimit(); limited {
		t.waitEndsAt = local(limit)
	}
}

// drop lets go of a task. Unless it is done, the next scan takes its job up again.
func (d *dispatcher) drop(t *task, done bool) {
	t.withdraw()
	d.mutex.Lock()
	defer d.mutex.Unlock()
	delete(d.tasks, t.entry)
	if done {
		d.done[t.entry] = true
	}
	if !done || len(d.tasks) == 0 {
		select {
		case d.rescan <- struct{}{}:
		default:
		}
	}
}

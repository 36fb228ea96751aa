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
	entry     state.DueJob
	key       string
	keyQueue  string
	createdAt time.Time
	poolSize  int
	// isFirst is set by reschedule --first.
	isFirst bool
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
func (d *dispatcher) reconcile(entries []state.DueJob) (fresh []state.DueJob) {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	listed := make(map[state.DueJob]bool, len(entries))
	for _, entry := range entries {
		listed[entry] = true
		if d.tasks[entry] == nil && !d.done[entry] {
			fresh = append(fresh, entry)
		}
	}
	maps.DeleteFunc(d.done, func(entry state.DueJob, _ bool) bool { return !listed[entry] })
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

// takeAll makes tasks of new entries, a batch at a time, so that the first jobs of a backlog start while the rest are read.
func (d *dispatcher) takeAll(ctx context.Context, entries []state.DueJob) error {
	for len(entries) > 0 {
		// Jobs with one due time go by their creation, which is known only once all of them are read.
		n := min(len(entries), queue.ReadsAtOnce)
		for n < len(entries) && entries[n].Due.Equal(entries[n-1].Due) {
			n++
		}
		tasks, errs := make([]*task, n), make([]error, n)
		d.Queue.Overlap(n, func(i int) { tasks[i], errs[i] = d.take(ctx, entries[i]) })
		// After a fault, the later jobs wait for the next scan too, or they would overtake.
		failed := slices.IndexFunc(errs, func(err error) bool { return err != nil })
		var pending []*task
		for i, t := range tasks {
			if t != nil && (failed < 0 || i < failed) {
				pending = append(pending, d.register(ctx, t))
			}
		}
		slices.SortFunc(pending, (*task).compare)
		d.enqueue(pending)
		if failed >= 0 {
			return errs[failed]
		}
		entries = entries[n:]
	}
	return nil
}

// take returns a task if the entry's job is for this worker to start, and deals with any other.
// It only reads, so no lock that someone else holds can stall the dispatcher.
func (d *dispatcher) take(ctx context.Context, entry state.DueJob) (*task, error) {
	job, snapshot, err := d.Queue.Inspect(ctx, entry.Job)
	t := &task{entry: entry}
	switch {
	case errors.Is(err, state.ErrUnavailable) || ctx.Err() != nil:
		return nil, cmp.Or(err, ctx.Err())
	case isStale(entry, job, err) || err == nil && job.IsUnderWay() && d.profile.CanRun(job):
		d.register(ctx, t)
		d.goroutines.Go(func() { d.awaitEnd(t.ctx, t, "") })
	case errors.Is(err, state.ErrNewer):
		d.skip(entry, err)
	case err != nil:
		// The next scan reads it again.
		d.Queue.Warn(fmt.Errorf("job %s is skipped: %w", entry.Job, err))
	case !d.profile.CanRun(job):
		d.Log(fmt.Sprintf("job %s is left to a worker in its caller's context", entry.Job))
		d.sharesQueue.Store(true)
		d.skip(entry, nil)
	default:
		if err := d.Queue.Unseal(job); err != nil {
			d.skip(entry, err)
			break
		}
		t.poolSize = d.profile.PoolSizeFor(job)
		t.describe(job, snapshot.Now)
		return t, nil
	}
	return nil, nil
}

// skip passes over an entry for as long as it is listed.
func (d *dispatcher) skip(entry state.DueJob, fault error) {
	if fault != nil {
		d.Queue.Warn(fmt.Errorf("job %s is skipped: %w", entry.Job, fault))
	}
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.done[entry] = true
}

func (d *dispatcher) register(ctx context.Context, t *task) *task {
	t.ctx, t.withdraw = context.WithCancel(ctx)
	d.mutex.Lock()
	defer d.mutex.Unlock()
	d.tasks[t.entry] = t
	return t
}

func (t *task) describe(job *queue.Job, storeTime time.Time) {
	spec := job.Spec
	local := func(at time.Time) time.Time { return time.Now().Add(at.Sub(storeTime) + time.Millisecond) }
	t.key, t.keyQueue, t.createdAt = spec.Call.Key, spec.KeyQueue(), spec.CreatedAt
	t.isFirst = !job.Place.IsZero()
	if job.Ended() {
		// Its hooks wait for no rule, so it needs no place behind the key's other jobs.
		t.keyQueue, t.poolSize = spec.ID, queue.WidePoolSize
		return
	}
	if spec.Expire > 0 {
		t.expiresAt = local(job.Due().Add(spec.Expire))
	}
	if limit, limited := job.WaitLimit(); limited {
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

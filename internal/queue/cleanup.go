package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"guard/internal/state"
)

// Tidy takes an entry off the due index if its job has ended, has moved or is gone. It returns the job, unless the entry was stale, and
// whether this call recorded its end. It works under the job's lock, since a scheduler writes the entry first.
func (q Queue) Tidy(ctx context.Context, entry state.DueJob) (job *Job, recorded bool, err error) {
	var damage error
	_, err = state.UpdateOne(ctx, q.Store, jobRef(entry.Job), func(snapshot state.Snapshot) (state.Change, error) {
		job, damage = decodeJob(snapshot, entry.Job)
		recorded = damage == nil && job.noticeEnd(snapshot)
		switch {
		case errors.Is(damage, state.ErrDamaged):
			return state.Change{SetAside: true, Delete: true, Dequeue: entry.Due}, nil
		case recorded:
			return job.store(snapshot.Now)
		case damage != nil:
			return state.Change{Dequeue: entry.Due}, ignore(damage, ErrNoJob)
		case !job.EntryTime().Equal(entry.Due):
			return state.Change{Dequeue: entry.Due, DropOutputs: job.spentOutputs()}, nil
		}
		return state.Change{}, nil
	})
	if err == nil && errors.Is(damage, state.ErrDamaged) {
		q.Warn(fmt.Errorf("job %s cannot run, and was set aside: %w", entry.Job, damage))
	}
	switch {
	case err != nil || job == nil:
		return nil, false, err
	case !job.State.Ended() && !job.EntryTime().Equal(entry.Due):
		return nil, false, nil
	}
	return job, recorded, q.passOnResult(ctx, job)
}

// Sweep drops a few ended jobs that are past their retention. Its faults are not the caller's concern.
func (q Queue) Sweep(ctx context.Context) {
	_ = q.Store.Sweep(ctx, state.Jobs, func(snapshot state.Snapshot) (state.Change, error) {
		job, err := decodeJob(snapshot, "")
		if err != nil {
			return state.Change{}, err
		}
		change, err := job.store(snapshot.Now)
		if change.Keep <= 0 {
			change = dropping(change)
		}
		return change, err
	})
	_ = q.Store.Sweep(ctx, state.RecentJobs, expireRecent)
}

// Prune drops the jobs that ended at least this long ago, and counts them.
func (q Queue) Prune(ctx context.Context, idle time.Duration) (dropped int, err error) {
	start, err := q.Store.Now(ctx)
	if err != nil {
		return 0, err
	}
	keysWithJobs := map[string]bool{}
	dropped, err = q.Store.UpdateAll(ctx, state.Jobs, func(snapshot state.Snapshot) (state.Change, error) {
		job, err := decodeJob(snapshot, "")
		if err != nil {
			q.Warn(err)
			return state.Change{}, nil
		}
		job.noticeEnd(snapshot)
		if !job.State.Ended() {
			keysWithJobs[job.Spec.Call.Key] = true
		}
		if !job.isPrunable(idle, snapshot.Now) {
			return state.Change{}, nil
		}
		change, err := job.store(snapshot.Now)
		return dropping(change), err
	})
	if err != nil {
		return dropped, err
	}
	_, err = q.Store.UpdateAll(ctx, state.RecentJobs, func(snapshot state.Snapshot) (state.Change, error) {
		list, err := decodeRecent(snapshot)
		return state.Change{Delete: err == nil && !keysWithJobs[list.Key] && list.UpdatedAt.Before(start)}, nil
	})
	return dropped, err
}

// dropping turns the write of an ended job into its deletion. That needs no sync, as an ended job that comes back does no harm.
func dropping(change state.Change) state.Change {
	change.Data, change.Delete, change.Durable = nil, true, false
	return change
}

func (j *Job) isPrunable(idle time.Duration, now time.Time) bool {
	return j.State.Ended() && !j.owesResult() && now.Sub(j.FinishedAt) >= idle
}

// Prunable lists the jobs that Prune would drop, and changes nothing.
func (q Queue) Prunable(ctx context.Context, idle time.Duration, visit func(*Job) error) error {
	return q.Store.Each(ctx, state.Jobs, func(snapshot state.Snapshot) error {
		job, err := decodeJob(snapshot, "")
		if err != nil {
			q.Warn(err)
			return nil
		}
		job.noticeEnd(snapshot)
		if !job.isPrunable(idle, snapshot.Now) {
			return nil
		}
		return visit(job)
	})
}

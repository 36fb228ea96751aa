package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"guard/internal/state"
)

// Tidy takes an entry off the due index if its job has ended or is gone. It returns the job, if there is one, and
// whether this call recorded its end. It works under the job's lock, since a scheduler writes the entry first.
func (q Queue) Tidy(ctx context.Context, entry state.Entry) (job *Job, recorded bool, err error) {
	var damage error
	_, err = state.UpdateOne(ctx, q.Store, jobRef(entry.Job), func(snapshot state.Snapshot) (state.Change, error) {
		job, damage = decodeJob(snapshot, entry.Job)
		recorded = damage == nil && job.noticeEnd(snapshot)
		switch {
		case errors.Is(damage, state.ErrDamaged):
			return state.Change{SetAside: true, Delete: true, Dequeue: entry.Due}, nil
		case recorded:
			return job.store(snapshot.Now)
		case damage != nil || job.State.Ended():
			return state.Change{Dequeue: entry.Due}, ignore(damage, ErrNoJob)
		}
		return state.Change{}, nil
	})
	if err == nil && errors.Is(damage, state.ErrDamaged) {
		q.Warn(fmt.Errorf("job %s cannot run, and was set aside: %w", entry.Job, damage))
	}
	return job, recorded, err
}

// Sweep drops a few ended jobs that are past their retention. Its faults are not the caller's concern.
func (q Queue) Sweep(ctx context.Context) {
	_ = q.Store.Sweep(ctx, state.Jobs, func(snapshot state.Snapshot) (state.Change, error) {
		job, err := decodeJob(snapshot, "")
		if err != nil {
			return state.Change{}, err
		}
		change, err := job.store(snapshot.Now)
		change.Delete = change.Keep <= 0
		return change, err
	})
	_ = q.Store.Sweep(ctx, state.RecentJobs, expireRecent)
}

// Prune drops the jobs that ended at least this long ago, and counts them.
func (q Queue) Prune(ctx context.Context, idle time.Duration) (dropped int, err error) {
	// Any record tells the store's time.
	start, err := q.Store.Read(ctx, workerListRef())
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
		if !job.State.Ended() || snapshot.Now.Sub(job.FinishedAt) < idle {
			return state.Change{}, nil
		}
		change, err := job.store(snapshot.Now)
		change.Data, change.Delete = nil, true
		return change, err
	})
	if err != nil {
		return dropped, err
	}
	_, err = q.Store.UpdateAll(ctx, state.RecentJobs, func(snapshot state.Snapshot) (state.Change, error) {
		list, err := decodeRecent(snapshot)
		return state.Change{Delete: err == nil && !keysWithJobs[list.Key] && list.UpdatedAt.Before(start.Now)}, nil
	})
	return dropped, err
}

package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"guard/internal/state"
)

// Tidy takes an entry off the due index if its job has ended, has moved or is gone, and settles an ended job.
// It returns the job, unless the entry was stale.
func (q Queue) Tidy(ctx context.Context, entry state.DueJob) (*Job, error) {
	job, err := q.Get(ctx, entry.Job)
	if err == nil && job.indexedAt.Equal(entry.Due) {
		return q.save(ctx, job)
	}
	// A scheduler writes the entry first, so only under the job's lock is an entry known to be stale.
	var damage error
	_, err = state.UpdateOne(ctx, q.Store, jobRef(entry.Job), func(snapshot state.Snapshot) (state.Change, error) {
		switch job, damage = decodeJob(snapshot, entry.Job); {
		case errors.Is(damage, state.ErrDamaged):
			return state.Change{SetAside: true, Delete: true, Dequeue: entry.Due}, nil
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
	if err != nil || job == nil || !job.Ended() && !job.EntryTime().Equal(entry.Due) {
		return nil, err
	}
	return job, q.settle(ctx, job)
}

// Sweep drops a few ended jobs that are past their retention. Its faults are not the caller's concern.
func (q Queue) Sweep(ctx context.Context) {
	_ = q.Store.Sweep(ctx, state.Jobs, func(snapshot state.Snapshot) (state.Change, error) {
		job, err := decodeJob(snapshot, "")
		if err != nil {
			return state.Change{}, err
		} else if job.isPrunable(Retention, snapshot.Now) {
			return job.drop(), nil
		}
		return job.store(snapshot.Now)
	})
}

// Prune drops the jobs that ended at least this long ago, and counts them.
func (q Queue) Prune(ctx context.Context, idle time.Duration) (dropped int, err error) {
	// Reading every job saves the ends that nobody has seen.
	var hasUnlisted bool
	if err := q.Each(ctx, func(job *Job, _ time.Time) { hasUnlisted = hasUnlisted || job.isUnlisted() }); err != nil {
		return 0, err
	}
	dropped, err = q.Store.UpdateAll(ctx, state.Jobs, func(snapshot state.Snapshot) (state.Change, error) {
		if job, err := decodeJob(snapshot, ""); err == nil && job.isPrunable(idle, snapshot.Now) {
			return job.drop(), nil
		}
		return state.Change{}, nil
	})
	if err == nil && !hasUnlisted {
		_, err = q.Store.UpdateAll(ctx, state.Backlogs, func(state.Snapshot) (state.Change, error) { return state.Change{Delete: true}, nil })
	}
	return dropped, err
}

func (j *Job) isPrunable(idle time.Duration, now time.Time) bool {
	return j.isSettled() && now.Sub(j.Result.FinishedAt) >= idle
}

// Prunable lists the jobs that Prune would drop, and changes nothing.
func (q Queue) Prunable(ctx context.Context, idle time.Duration, visit func(*Job) error) error {
	return q.Scan(ctx, func(job *Job, now time.Time) error {
		if job.isPrunable(idle, now) || job.isEndUnsaved && !job.OwesHooks && idle == 0 {
			return visit(job)
		}
		return nil
	})
}

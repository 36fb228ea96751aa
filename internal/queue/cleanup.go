package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"guard/internal/keys"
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

// Prune drops ended jobs, and counts them.
func (q Queue) Prune(ctx context.Context, p keys.Pruning) (dropped int, err error) {
	idle := *cmp.Or(p.Idle, new(Retention))
	if p.DryRun != nil {
		err = q.Scan(ctx, func(job *Job, now time.Time) error {
			if p.Spares(job.Spec.Call.Key) || !job.isPrunable(idle, now) && (!job.isEndUnsaved || job.OwesHooks || idle > 0) {
				return nil
			}
			dropped++
			return p.DryRun(fmt.Sprintf("job %s (%s, key %q)", job.Spec.ID, job.State(), job.Spec.Call.Key))
		})
		return dropped, err
	}
	// Reading every job saves the ends that nobody has seen.
	var hasUnlisted bool
	if err := q.Each(ctx, func(job *Job, _ time.Time) { hasUnlisted = hasUnlisted || job.isUnlisted() }); err != nil {
		return 0, err
	}
	dropped, err = q.Store.UpdateAll(ctx, state.Jobs, func(snapshot state.Snapshot) (state.Change, error) {
		if job, err := decodeJob(snapshot, ""); err == nil && job.isPrunable(idle, snapshot.Now) && !p.Spares(job.Spec.Call.Key) {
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

// Forget is keys.Forget for a key that no job waits for.
func (q Queue) Forget(ctx context.Context, key string, dryRun bool) error {
	jobs, err := q.OfKey(ctx, key)
	if err != nil {
		return err
	}
	for _, job := range jobs {
		if !job.Ended() {
			return fmt.Errorf("%w by job %s", keys.ErrInUse, job.Spec.ID)
		} else if !dryRun {
			// Otherwise the job's row would bring the key back later.
			q.saveIfNew(ctx, job)
		}
	}
	return q.Keys().Forget(ctx, key, dryRun)
}

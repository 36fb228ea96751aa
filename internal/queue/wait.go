package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"guard/internal/keys"
	"guard/internal/state"
)

// A pending job has no presence to watch, so it is looked at again: often near its time, seldom before and long after.
const (
	soonestLook = 10 * time.Millisecond
	latestLook  = 500 * time.Millisecond
)

// strandedAfter is how long a wait for a pending job lasts before it warns that no worker runs.
const strandedAfter = 2 * time.Second

// soonForgotten is the --forget-after below which a key may well be gone before a waiter has read its result.
const soonForgotten = time.Minute

// ErrResultLost is a run that went from the store although its key was to be remembered.
var ErrResultLost = errors.New("its result is unknown, as the key was pruned or the store has lost it")

// Wait blocks until a job has ended, or ctx has. It waits out an outage of the store, as the job does.
func (q Queue) Wait(ctx context.Context, spec JobSpec) (*Job, error) {
	warnedOfOutage, checkWorkersAt := false, time.Now().Add(strandedAfter)
	for ctx.Err() == nil {
		job, snapshot, err := q.Inspect(ctx, spec.ID)
		switch {
		case errors.Is(err, state.ErrUnavailable):
			if !warnedOfOutage {
				q.Warn(fmt.Errorf("%w; still waiting for job %s", err, spec.ID))
			}
			warnedOfOutage = true
			keys.Sleep(ctx, latestLook)
		case errors.Is(err, ErrNoJob) && spec.Deferred:
			// A deferred job that is replaced leaves no record.
			return &Job{Spec: spec, State: Cancelled, Note: "replaced by a later call"}, nil
		case errors.Is(err, ErrNoJob):
			return nil, fmt.Errorf("%w: %s was removed during the wait, as by guard prune", err, spec.ID)
		case err != nil:
			return nil, err
		case job.State.Ended():
			q.recordUnattended(ctx, job)
			return job, nil
		case job.State == Running:
			if job.Spec.Call.Timeout > 0 && !q.Store.Traits().Leases {
				// This enforces the timeout if the runner dies. The result is read from the job.
				_, _ = q.Keys().Await(ctx, job.Spec.Call.Key, spec.ID)
			}
			q.Watch(ctx, job)
		case !checkWorkersAt.IsZero() && time.Now().After(checkWorkersAt):
			q.warnIfStranded(ctx, job, "job "+spec.ID+" is pending")
			checkWorkersAt = time.Time{}
		default:
			keys.Sleep(ctx, min(max(job.Due().Sub(snapshot.Now).Abs(), soonestLook), latestLook))
		}
	}
	return nil, context.Cause(ctx)
}

// Watch blocks until a running job may have ended, or ctx has.
func (q Queue) Watch(ctx context.Context, job *Job) { q.Store.Watch(ctx, jobRef(job.Spec.ID), job.Run) }

// Status is what waiting for ended work exits with.
func (w Work) Status() int {
	if w.Job != nil {
		return w.Job.Status()
	} else if w.Run == nil {
		return 0
	}
	return w.Run.Status()
}

// Await blocks until a piece of work has ended, and returns it as it ended. That is zero for a run whose key was forgotten at once, and its result with it.
func (q Queue) Await(ctx context.Context, work Work) (Work, error) {
	if work.Job != nil {
		job, err := q.Wait(ctx, work.Job.Spec)
		return Work{Job: job}, err
	}
	if work.Run.Holder == nil {
		return Work{Run: work.Run}, nil
	}
	run, err := q.Keys().Await(ctx, work.Run.Key, work.Run.ID)
	if errors.Is(err, keys.ErrNoRun) && work.Run.ForgetAfter >= soonForgotten {
		return Work{}, fmt.Errorf("run %s of key %q: %w", work.Run.ID, work.Run.Key, ErrResultLost)
	} else if err != nil {
		return Work{}, ignore(err, keys.ErrNoRun)
	}
	return Work{Run: &run}, nil
}

package queue

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"guard/internal/keys"
	"guard/internal/pid"
	"guard/internal/proc"
	"guard/internal/state"
)

// A pending job has no presence to watch, so it is looked at again: often near its time, seldom before and long after.
const (
	soonestLook = 10 * time.Millisecond
	latestLook  = 500 * time.Millisecond
)

// strandedAfter is how long a wait for a pending job lasts before it warns that no worker runs.
const strandedAfter = 2 * time.Second

// remindEvery is how often a runner is told of a cancel, as it may die before it acts.
const remindEvery = time.Second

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
			q.Watch(ctx, job)
		case !checkWorkersAt.IsZero() && time.Now().After(checkWorkersAt):
			q.warnIfStranded(ctx, "job "+spec.ID+" is pending")
			checkWorkersAt = time.Time{}
		default:
			keys.Sleep(ctx, min(max(job.Spec.DueAt.Sub(snapshot.Now).Abs(), soonestLook), latestLook))
		}
	}
	return nil, context.Cause(ctx)
}

// Watch blocks until a running job may have ended, or ctx has.
func (q Queue) Watch(ctx context.Context, job *Job) { q.Store.Watch(ctx, jobRef(job.Spec.ID), job.Run) }

// CancelAll cancels jobs, and yields each as it ended. It withdraws the pending ones first,
// or stopping a running one would let the next on its key start.
func (q Queue) CancelAll(ctx context.Context, jobs []*Job) iter.Seq2[*Job, error] {
	return func(yield func(*Job, error) bool) {
		for _, pending := range []bool{true, false} {
			for _, job := range jobs {
				if (job.State == Pending) == pending && !yield(q.cancel(ctx, job.Spec.ID)) {
					return
				}
			}
		}
	}
}

// cancel withdraws a pending job, or stops a running one and waits for its end.
func (q Queue) cancel(ctx context.Context, id string) (*Job, error) {
	job, err := q.update(ctx, id, func(job *Job, now time.Time) bool {
		if job.State.Ended() {
			return false
		}
		job.Cancelling = true
		if job.State == Pending {
			job.end(Cancelled, "", now)
		}
		return true
	})
	if err == nil && job.State != Running {
		// The job is cancelled whether or not a worker hears of it now.
		_, _ = q.WakeWorkers(ctx)
	}
	for err == nil && job.State == Running {
		if err = q.stop(ctx, job); err == nil {
			job, err = q.recordEnd(ctx, id)
		}
	}
	return job, err
}

// stop tells a job's runner of the cancel, or does a dead runner's part, and then waits a while for the end.
func (q Queue) stop(ctx context.Context, job *Job) error {
	ref := jobRef(job.Spec.ID)
	if err := q.Store.Wake(ctx, ref, job.Run.ID); err != nil {
		return err
	}
	if job.Run.Guard.Liveness() == pid.Dead {
		snapshot, err := q.Store.Read(ctx, ref)
		if err != nil {
			return err
		}
		for _, run := range snapshot.Holders() {
			proc.StopOrphan(ctx, run.Command, proc.Limits{KillAfter: job.Spec.Call.KillAfter}, IsServing)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, remindEvery)
	defer cancel()
	q.Watch(ctx, job)
	return nil
}

package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"guard/internal/guard"
	"guard/internal/pid"
	"guard/internal/proc"
	"guard/internal/state"
)

// A pending job has no presence to watch, so it is looked at again: often near its time, seldom before and long after.
const (
	soonestLook = 10 * time.Millisecond
	latestLook  = 500 * time.Millisecond
)

const urgeEvery = time.Second

// Wait blocks until a job has ended, or ctx has. It waits out an outage of the store, as the job does.
func (q Queue) Wait(ctx context.Context, id string) (*Job, error) {
	for warned := false; ; {
		job, snapshot, err := q.inspect(id)
		if errors.Is(err, state.ErrUnavailable) && ctx.Err() == nil {
			if !warned {
				q.Warn(fmt.Errorf("%w; still waiting for job %s", err, id))
			}
			warned = true
			guard.Sleep(ctx, latestLook)
			continue
		}
		if err != nil || ctx.Err() != nil {
			return job, err
		}
		if job.State.Ended() {
			q.recordUnattended(job)
			return job, nil
		}
		if job.State == Running {
			q.Store.Watch(ctx, jobRef(id), job.Run)
			continue
		}
		distance := job.Spec.DueAt.Sub(snapshot.Now).Abs()
		guard.Sleep(ctx, min(max(distance, soonestLook), latestLook))
	}
}

// Cancel withdraws a pending job, or stops a running one and waits for its end.
func (q Queue) Cancel(id string) (*Job, error) {
	job, err := q.update(id, func(job *Job, now time.Time) bool {
		if job.State.Ended() {
			return false
		}
		if job.Cancelling = true; job.State == Pending {
			job.end(Cancelled, "", now)
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	if job.State != Running {
		// The job is cancelled whether or not a worker hears of it now.
		_, _ = q.WakeWorkers()
		return job, nil
	}
	for !job.State.Ended() {
		if job, err = q.urge(job); err != nil {
			return nil, err
		}
	}
	// With no runner and no worker, nobody else would record the end and erase the environment.
	return q.refresh(id)
}

// urge tells a job's runner of the cancellation, and waits a while: the runner may die before it acts.
func (q Queue) urge(job *Job) (*Job, error) {
	if err := q.Store.Ring(jobRef(job.Spec.ID), job.Run.ID); err != nil {
		return nil, err
	}
	q.stopOrphan(job)
	ctx, stop := context.WithTimeout(context.Background(), urgeEvery)
	defer stop()
	return q.Wait(ctx, job.Spec.ID)
}

// stopOrphan does a dead runner's part of a cancellation.
func (q Queue) stopOrphan(job *Job) {
	if job.Run.Guard.Liveness() != pid.Dead {
		return
	}
	snapshot, err := q.Store.Read(jobRef(job.Spec.ID))
	if err != nil {
		return
	}
	for _, run := range snapshot.Holders() {
		proc.StopOrphan(run.Command, job.Spec.Call.KillAfter)
	}
}

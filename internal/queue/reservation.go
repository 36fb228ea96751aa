package queue

import (
	"context"
	"errors"
	"os"
	"time"

	"guard/internal/guard"
	"guard/internal/keys"
	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
)

// Reservation is a runner's sole right to a job.
type Reservation struct {
	Job      *Job
	Presence state.Presence
	queue    Queue
	run      state.Occupant
	// marked is set once the job may have been written as running.
	marked bool
}

// Reserve enters a job under a run's id. It returns nil if the job is not due and pending, or another runner has it.
func (q Queue) Reserve(ctx context.Context, id, runID string) (r *Reservation, err error) {
	r = &Reservation{queue: q, run: state.Occupant{ID: runID, Guard: pid.Self()}}
	r.Presence, err = state.UpdateOne(ctx, q.Store, jobRef(id), func(snapshot state.Snapshot) (_ state.Change, err error) {
		if r.Job, err = decodeJob(snapshot, id); err != nil {
			return state.Change{}, ignore(err, ErrNoJob)
		}
		r.Job.noticeEnd(snapshot)
		if !r.Job.IsReady(snapshot.Now) || len(snapshot.Holders()) > 0 {
			return state.Change{}, nil
		}
		return state.Change{Enter: &r.run}, q.Verify(r.Job)
	})
	if r.Presence == nil {
		return nil, err
	}
	return r, nil
}

// UntilCancelled returns a context that ends, with keys.ErrCancelled, when the job is cancelled.
func (r *Reservation) UntilCancelled(parent context.Context) (context.Context, error) {
	wakeups, err := r.Presence.Wakeups(parent)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		for range wakeups {
			if job, err := r.queue.Get(ctx, r.Job.Spec.ID); err == nil && job.Cancelling {
				break
			}
		}
		cancel(keys.ErrCancelled)
	}()
	return ctx, nil
}

// MarkRunning is the point of no return: it is on disk before the command starts.
// It is false if the job was cancelled, moved or has expired since it was reserved.
func (r *Reservation) MarkRunning(ctx context.Context) (bool, error) {
	r.marked = true
	job, err := r.queue.update(ctx, r.Job.Spec.ID, func(job *Job, now time.Time) bool {
		if job.State != Pending || !job.Due().Equal(r.Job.Due()) {
			return false
		}
		job.State, job.Run, job.StartedAt = Running, r.run, now.UTC()
		job.Host, _ = os.Hostname()
		return true
	})
	return err == nil && r.isRunning(job), ignore(err, ErrNoJob)
}

func (r *Reservation) isRunning(job *Job) bool { return job.State == Running && job.Run.ID == r.run.ID }

// A runner that is short of descriptors cannot write either, so it tries for a while to put its job back.
const (
	putBackTries = 300
	putBackPause = 200 * time.Millisecond
)

// PutBack makes a job pending again when its command is known not to have started.
func (r *Reservation) PutBack(ctx context.Context) error {
	err := r.putBack(ctx)
	for try := 1; errors.Is(err, state.ErrUnavailable) && r.marked && try < putBackTries && keys.Sleep(ctx, putBackPause); try++ {
		err = r.putBack(ctx)
	}
	return err
}

// putBack does not look for an unseen end, which is how its own job would look after an outage longer than the lease.
func (r *Reservation) putBack(ctx context.Context) error {
	var job *Job
	_, err := state.UpdateOne(ctx, r.queue.Store, jobRef(r.Job.Spec.ID), func(snapshot state.Snapshot) (_ state.Change, err error) {
		if job, err = decodeJob(snapshot, r.Job.Spec.ID); err != nil || !r.isRunning(job) {
			return state.Change{}, err
		}
		job.State, job.Run, job.StartedAt, job.Host = Pending, state.Occupant{}, time.Time{}, ""
		if job.Cancelling {
			job.end(Cancelled, "", snapshot.Now)
		}
		return job.store(snapshot.Now)
	})
	if err == nil {
		_ = r.queue.passOnResult(ctx, job)
	}
	return ignore(err, ErrNoJob)
}

// Finish ends the job with the outcome of its run.
func (r *Reservation) Finish(ctx context.Context, outcome guard.Ending) error {
	final, note := Failed, ""
	switch {
	case outcome.Reason == rules.ReasonCancelled:
		final = Cancelled
	case outcome.Outcome == rules.Superseded:
		final, note = Cancelled, "a newer call took its place"
	case outcome.Outcome == rules.Succeeded || outcome.Outcome == rules.Skipped:
		final = Succeeded
	case outcome.Outcome == rules.TimedOut:
		note = "it timed out"
	case outcome.Outcome == rules.Rejected:
		note = "its --wait ran out (" + string(outcome.Refusal.Reason) + ")"
	case outcome.Outcome == rules.Errored:
		note = outcome.Err.Error()
	}
	_, err := r.queue.update(ctx, r.Job.Spec.ID, func(job *Job, now time.Time) bool {
		// A job taken for interrupted, when its lease ran out, still gets its true result.
		if job.Run.ID != r.run.ID && job.State != Pending {
			return false
		}
		job.Run, job.ExitCode = r.run, new(outcome.Code())
		if outcome.Attempts == 0 {
			job.StartedAt, job.Host = time.Time{}, ""
		}
		job.end(final, note, now)
		return true
	})
	r.queue.Sweep(ctx)
	return ignore(err, ErrNoJob)
}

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

// NeedsRunner reports whether the job is ready to start, or has failed without starting and still owes its hooks.
func (j *Job) NeedsRunner(now time.Time) bool { return j.IsReady(now) || j.OwesHooks }

// Reserve enters a job under a run's id, and unseals it. It returns nil if the job needs no runner now, or another runner has it.
func (q Queue) Reserve(ctx context.Context, id, runID string) (r *Reservation, err error) {
	r = &Reservation{queue: q, run: state.Occupant{ID: runID, Guard: pid.Self()}}
	r.Presence, err = state.UpdateOne(ctx, q.Store, jobRef(id), func(snapshot state.Snapshot) (_ state.Change, err error) {
		if r.Job, err = decodeJob(snapshot, id); err != nil {
			return state.Change{}, ignore(err, ErrNoJob)
		}
		if r.Job.noticeExpiry(snapshot.Now); !r.Job.NeedsRunner(snapshot.Now) || len(snapshot.Holders()) > 0 {
			return state.Change{}, nil
		}
		// The signed spec has the last word on when the job is due.
		if err := q.Unseal(r.Job); err != nil || !r.Job.NeedsRunner(snapshot.Now) {
			return state.Change{}, err
		}
		return state.Change{Enter: &r.run}, nil
	})
	if r.Presence == nil {
		return nil, err
	}
	if isHeldBack, err := q.isHeldBack(ctx, r.Job); isHeldBack {
		r.Presence.Close()
		return nil, err
	}
	return r, nil
}

// MarkStarted is the point of no return: it is on disk before the command or a hook starts.
// It is false if the job was cancelled, moved or has expired since it was reserved.
func (r *Reservation) MarkStarted(ctx context.Context) (bool, error) {
	r.marked = true
	job, err := r.queue.edit(ctx, r.Job.Spec.ID, func(job *Job, now time.Time) bool {
		switch {
		case r.Job.OwesHooks && job.OwesHooks:
			job.eraseSecrets()
		case job.State() == Pending && job.place().Equal(r.Job.place()):
			job.Result.StartedAt = now.UTC()
			job.Result.Host, _ = os.Hostname()
		default:
			return false
		}
		job.Run, job.hasRunner = r.run, true
		return true
	})
	return err == nil && job.Run.ID == r.run.ID, ignore(err, ErrNoJob)
}

// A runner that is short of descriptors cannot write either, so it tries for a while to put its job back.
const (
	putBackTries = 300
	putBackPause = 200 * time.Millisecond
)

// PutBack makes a job pending again when its command is known not to have started.
func (r *Reservation) PutBack(ctx context.Context) (err error) {
	for try := 0; r.marked && try < putBackTries; try++ {
		_, err = r.queue.edit(ctx, r.Job.Spec.ID, func(job *Job, _ time.Time) bool {
			if job.Ended() || job.Run.ID != r.run.ID {
				return false
			}
			job.Run, job.Result = state.Occupant{}, rules.Result{}
			return true
		})
		if !errors.Is(err, state.ErrUnavailable) || !keys.Sleep(ctx, putBackPause) {
			break
		}
	}
	return ignore(err, ErrNoJob)
}

// Finish copies the result of the run into the job. That replaces Interrupted, if the runner was wrongly taken for dead.
func (r *Reservation) Finish(ctx context.Context, ending guard.Ending) error {
	result := ending.Recorded()
	if result.Outcome == guard.NoRun {
		result = cancelled()
	}
	if result.Outcome == rules.Rejected {
		result.Detail = "its --wait ran out (" + string(result.Reason) + ")"
		if ending.Refusal.IsFinal() || ending.Refusal.Outrun {
			result.Detail = "its key refused it for good (" + string(result.Reason) + ")"
		}
	}
	job, err := r.queue.edit(ctx, r.Job.Spec.ID, func(job *Job, now time.Time) bool {
		if job.Run.ID != r.run.ID {
			return false
		}
		if result.Attempts > 0 {
			result.StartedAt, result.Host = job.Result.StartedAt, job.Result.Host
		}
		wasReported := job.Ended() && !job.Unreported && r.Job.OwesHooks
		job.end(result, now)
		job.Unreported = job.Unreported && !wasReported
		// The key has recorded every ending but these: a cancel just before the start, and one that met a fault in the key or the store.
		job.OwesRow = result.Outcome == rules.Cancelled || result.Outcome == rules.Errored && result.Reason == "" || ending.Unrecorded
		job.hasRunner = false
		return true
	})
	if err == nil {
		_ = r.queue.settle(ctx, job)
	}
	r.queue.Sweep(ctx)
	return ignore(err, ErrNoJob)
}

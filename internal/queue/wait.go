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
var ErrResultLost = errors.New("its result is unknown, as it was pruned or the store has lost it")

// Await blocks until some work has ended, and returns it as it ended. It waits out an outage of the store, as the work does.
// A run whose key was forgotten at once, and its result with it, comes back with no outcome.
func (q Queue) Await(ctx context.Context, work Work) (Work, error) {
	if work.job != nil {
		job, err := q.awaitJob(ctx, work.Job)
		if err == nil {
			return job.asWork(), nil
		} else if !errors.Is(err, ErrNoJob) {
			return work, err
		}
	}
	if work.Outcome != "" && work.Holder == nil {
		return work, nil
	}
	run, err := q.Keys().Await(ctx, work.Key, work.ID)
	switch {
	case !errors.Is(err, keys.ErrNoRun):
		return Work{Run: run}, err
	case work.job != nil || work.Job == "" && work.ForgetAfter >= soonForgotten:
		return work, fmt.Errorf("%s: %w", work.Name(), ErrResultLost)
	}
	return work, nil
}

// awaitJob returns once the job has ended and, if a worker is there to see to them, its hooks have run.
func (q Queue) awaitJob(ctx context.Context, id string) (*Job, error) {
	warnedOfOutage, checkWorkersAt := false, time.Now().Add(strandedAfter)
	for ctx.Err() == nil {
		job, snapshot, err := q.Inspect(ctx, id)
		switch {
		case errors.Is(err, state.ErrUnavailable):
			if !warnedOfOutage {
				q.Warn(fmt.Errorf("%w; still waiting for job %s", err, id))
			}
			warnedOfOutage = true
			keys.Sleep(ctx, latestLook)
		case err != nil:
			return nil, err
		case job.IsUnderWay():
			q.Watch(ctx, job)
		case job.Ended() && (!job.OwesHooks || q.checkWorkersFor(ctx, job) != nil):
			_, _ = q.save(ctx, job)
			return job, nil
		case !checkWorkersAt.IsZero() && time.Now().After(checkWorkersAt):
			q.warnIfStranded(ctx, job, "job "+id+" is pending")
			checkWorkersAt = time.Time{}
		default:
			keys.Sleep(ctx, min(max(cmp.Or(job.Result.FinishedAt, job.Due()).Sub(snapshot.Now).Abs(), soonestLook), latestLook))
		}
	}
	return nil, context.Cause(ctx)
}

// IsUnderWay reports whether the job's command runs, or a runner runs the hooks of a job that never started.
func (j *Job) IsUnderWay() bool { return j.State() == Running || j.OwesRow && j.hasRunner }

// Watch blocks until a job that is under way may have ended, or ctx has. For a job whose runner has died, it enforces the timeout.
func (q Queue) Watch(ctx context.Context, job *Job) {
	if job.hasRunner {
		q.Store.Watch(ctx, jobRef(job.Spec.ID), job.Run)
	} else if _, err := q.Keys().Await(ctx, job.Spec.Call.Key, job.Spec.ID); ignore(err, keys.ErrNoRun) != nil {
		keys.Sleep(ctx, latestLook)
	}
}

// MarkReported keeps guard wait from telling of a job's failure a second time.
func (q Queue) MarkReported(ctx context.Context, work Work) {
	if work.job != nil && work.job.Unreported {
		_, _ = q.edit(ctx, work.Job, func(job *Job, _ time.Time) bool {
			job.Unreported = false
			return true
		})
	}
}

// HasEnded is false if that cannot be told.
func (q Queue) HasEnded(ctx context.Context, work Work) bool {
	if work.job != nil {
		job, err := q.Get(ctx, work.Job)
		return err == nil && job.Ended()
	}
	run, err := q.Keys().Run(ctx, work.Key, work.ID)
	return err == nil && run.Holder == nil
}

// Successor is the work that took the place of a job, if one did and its result is still known.
func (q Queue) Successor(ctx context.Context, work Work) (_ Work, found bool) {
	if work.job == nil || work.job.ReplacedBy == "" {
		return work, false
	}
	if job, err := q.Get(ctx, work.job.ReplacedBy); err == nil {
		return job.asWork(), true
	}
	run, err := q.Keys().Run(ctx, work.Key, work.job.ReplacedBy)
	return Work{Run: run}, err == nil
}

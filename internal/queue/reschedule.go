package queue

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"guard/internal/guard"
	"guard/internal/text"
)

// ErrRunning is the answer to moving a job that has started.
var ErrRunning = errors.New("a running job cannot be moved")

// Reschedule moves a pending job to the time that s gives. For an ended job, it stores a new one.
// The move is one update of the record, as a start and a cancel are, so whichever comes second sees the other.
func (q Queue) Reschedule(ctx context.Context, id string, s Submission) (*Job, error) {
	var refusal error
	job, err := q.update(ctx, id, func(job *Job, now time.Time) bool {
		if job.State != Pending {
			return false
		}
		// To sign a job again is to vouch for it.
		if refusal = q.Verify(job); refusal != nil {
			return false
		}
		job.Spec.DueAt, job.AskedAt = dueTime(s.Spec.DueAt, s.Delay, now), now
		refusal = q.encodeAndSign(job)
		return refusal == nil
	})
	switch {
	case errors.Is(err, ErrNoJob):
		return nil, fmt.Errorf("%w: %q; guard jobs --all lists them", err, id)
	case err != nil:
		return nil, err
	case job.State == Running:
		return nil, fmt.Errorf("job %s has started, and %w; reschedule it once it has ended, or cancel it first", id, ErrRunning)
	case job.State.Ended():
		return q.repeat(ctx, job, s)
	case refusal != nil:
		return nil, fmt.Errorf("job %s is not moved: %w", id, refusal)
	}
	if err := q.extendRecent(ctx, job.Spec); err != nil {
		q.Warn(fmt.Errorf("job %s is moved, but may not be replaced: %w", id, err))
	}
	if err := q.summonWorker(ctx, job, false); err != nil {
		q.Warn(fmt.Errorf("job %s is moved, but %w", id, err))
	}
	return job, nil
}

// repeat stores a new job with an ended one's command, flags and directory. The rest comes from this caller.
func (q Queue) repeat(ctx context.Context, ended *Job, s Submission) (*Job, error) {
	old := ended.Spec
	if err := q.verifyEnded(ended); err != nil {
		return nil, fmt.Errorf("job %s is not repeated: %w", old.ID, err)
	}
	s.Input = &guard.Input{Inherited: old.InputInherited}
	if old.InputSize > 0 {
		var err error
		if s.Input, err = guard.TakeInput(ctx, false, 0); err != nil {
			return nil, err
		}
	}
	if old.InputSize > 0 && s.Input.Size == 0 {
		return nil, fmt.Errorf("the stdin of job %s was erased when it ended; give it again, as in: guard reschedule %[1]s --in 0 <FILE", old.ID)
	}
	s.Spec = JobSpec{DueAt: s.Spec.DueAt, Expire: old.Expire, Lease: old.Lease, Call: old.Call, Origin: old.Origin, Workers: old.Workers}
	for _, name := range ended.Variables {
		value, isSet := os.LookupEnv(name)
		if !isSet {
			return nil, fmt.Errorf("job %s was sent the variable %s (--env), which is not set here", old.ID, name)
		}
		s.Spec.Env = append(s.Spec.Env, text.Raw(name+"="+value))
	}
	job, _, err := q.Submit(ctx, s)
	if err == nil && ended.HadPing {
		q.Warn(fmt.Errorf("job %s will ping no monitor, as the URL was erased when job %s ended", job.Spec.ID, old.ID))
	}
	if err == nil && len(old.After) > 0 && ended.StartedAt.IsZero() {
		q.Warn(fmt.Errorf("job %s waits for no other job, although job %s was to run after %s", job.Spec.ID, old.ID, strings.Join(old.After, ", ")))
	}
	return job, err
}

package queue

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"guard/internal/guard"
	"guard/internal/text"
)

// ErrRunning is the answer to moving a job that has started.
var ErrRunning = errors.New("a running job cannot be moved")

// ErrReplaced is the answer to moving a job whose place a later call or its own rerun has taken.
var ErrReplaced = errors.New("only the newer one can be moved")

// ErrPrerequisite is the answer to running a job again before what it depends on.
var ErrPrerequisite = errors.New("reschedule that job first")

// Reschedule moves a pending job to the time that s gives, or to the front. For an ended job, it stores a new one.
// The settings give it the secrets that were erased at the end, by key.
func (q Queue) Reschedule(ctx context.Context, id string, s Submission, configured func(key string) (guard.Spec, error)) (*Job, error) {
	job, err := q.Get(ctx, id)
	if errors.Is(err, ErrNoJob) {
		return nil, fmt.Errorf("%w: %q; guard jobs --all lists them", err, id)
	} else if err == nil && !job.Ended() {
		job, err = q.move(ctx, job, s)
	}
	switch {
	case err != nil || job.State() == Pending:
		return job, err
	case job.State() == Running:
		return nil, fmt.Errorf("job %s has started, and %w; reschedule it once it has ended, or cancel it first", id, ErrRunning)
	case job.WasReplaced():
		return nil, fmt.Errorf("job %s was replaced by %s, and %w", id, job.ReplacedBy, ErrReplaced)
	}
	if rerun, err := q.Get(ctx, job.Rerun); err == nil && !rerun.Ended() {
		return nil, fmt.Errorf("job %s is already being run again as job %s, and %w", id, job.Rerun, ErrReplaced)
	}
	q.saveIfNew(ctx, job)
	if job, err = q.rerun(ctx, job, s, configured); err != nil || !s.First {
		return job, err
	}
	if _, err := q.move(ctx, job, s); err != nil {
		q.Warn(fmt.Errorf("job %s is stored, but is not first: %w", job.Spec.ID, err))
	}
	return job, nil
}

// move is one update of the record, as a start and a cancel are, so whichever comes second sees the other.
func (q Queue) move(ctx context.Context, job *Job, s Submission) (_ *Job, err error) {
	var front time.Time
	if s.First {
		if front, err = q.frontFor(ctx, job); err != nil {
			return nil, err
		}
	}
	var refusal error
	job, err = q.edit(ctx, job.Spec.ID, func(job *Job, now time.Time) bool {
		if job.State() != Pending {
			return false
		}
		// To seal a job again is to vouch for it.
		if refusal = q.Unseal(job); refusal != nil {
			return false
		}
		if job.AskedAt = now; !s.First {
			job.Spec.DueAt, job.Place = dueTime(s.Spec.DueAt, s.Delay, now), time.Time{}
		} else if job.Place = front; front.Before(job.Spec.DueAt) && now.Before(job.Spec.DueAt) {
			// A time that has passed would count against the job's --wait and --expire.
			job.Spec.DueAt = slices.MaxFunc([]time.Time{front, now.Truncate(time.Millisecond).UTC()}, time.Time.Compare)
		}
		job.orders, refusal = q.seal(job.Spec)
		return refusal == nil
	})
	if err != nil || job.State() != Pending {
		return job, err
	} else if refusal != nil {
		return nil, fmt.Errorf("job %s is not moved: %w", job.Spec.ID, refusal)
	}
	if err := q.summonWorker(ctx, job, false); err != nil {
		q.Warn(fmt.Errorf("job %s is moved, but %w", job.Spec.ID, err))
	}
	return job, nil
}

// frontFor is a place ahead of the other pending jobs of a job's key.
func (q Queue) frontFor(ctx context.Context, job *Job) (time.Time, error) {
	rivals, _, err := q.rivalsOf(ctx, job)
	if len(rivals) == 0 || rivals[0].place().After(job.place()) {
		return job.place(), err
	}
	return rivals[0].place().Add(-time.Millisecond), err
}

// rerun stores a new job with an ended one's command, flags and directory. The rest comes from this caller and the settings.
func (q Queue) rerun(ctx context.Context, ended *Job, s Submission, configured func(key string) (guard.Spec, error)) (_ *Job, err error) {
	old := ended.Spec
	if err := q.verifyOrder(ended); err != nil {
		return nil, fmt.Errorf("job %s is not repeated: %w", old.ID, err)
	}
	s.Spec = JobSpec{DueAt: s.Spec.DueAt, Expire: old.Expire, Lease: old.Lease, Call: old.Call, Origin: old.Origin, Workers: old.Workers}
	if s.Spec.After, err = q.prerequisitesOfRerun(ctx, ended); err != nil {
		return nil, err
	}
	s.Input, s.isRerun = &guard.Input{Inherited: old.InputInherited}, true
	if old.InputSize > 0 {
		if s.Input, err = guard.TakeInput(ctx, false, 0); err != nil {
			return nil, err
		} else if s.Input.Size == 0 {
			return nil, fmt.Errorf("the stdin of job %s was erased when it ended; give it again, as in: guard reschedule %[1]s --in 0 <FILE", old.ID)
		}
	}
	settings, err := configured(old.Call.Key)
	if err != nil {
		return nil, err
	}
	s.Spec.Call.Ping = cmp.Or(old.Call.Ping, settings.Ping)
	if s.Spec.Call.Env, err = q.assignedEnv(ended); err != nil {
		return nil, fmt.Errorf("job %s is not repeated: %w", old.ID, err)
	}
	if s.Spec.Call.Sent, err = q.sameVariables(ended); err != nil {
		return nil, err
	}
	s.Spec.Env = s.Spec.Call.Sent
	job, _, err := q.Submit(ctx, s)
	if err != nil {
		return nil, err
	}
	if ended.HadPing && s.Spec.Call.Ping == "" {
		q.Warn(fmt.Errorf("job %s will ping no monitor: the URL was erased when job %s ended, and the settings have none", job.Spec.ID, old.ID))
	}
	_, err = q.edit(ctx, old.ID, func(ended *Job, _ time.Time) bool {
		ended.Rerun, ended.Unreported = job.Spec.ID, false
		return true
	})
	if ignore(err, ErrNoJob) != nil {
		q.Warn(fmt.Errorf("job %s is stored, but is not noted as the rerun of job %s: %w", job.Spec.ID, old.ID, err))
	}
	return job, nil
}

// sameVariables takes from this caller the variables that an ended job had from its own. With others, a command
// such as rm -r "$DIR/tmp" would do other work. Of a job that guard 0.2 stored, only the names are known.
func (q Queue) sameVariables(ended *Job) (variables []text.Raw, err error) {
	names := slices.AppendSeq(slices.Clone(ended.Variables), maps.Keys(ended.Spec.Uses))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		value, isSet := os.LookupEnv(name)
		if digest, isKnown := ended.Spec.Uses[name]; !isSet || isKnown && digest != q.digestOf(name, value) {
			return nil, fmt.Errorf("job %s had the variable %s from its caller, which is unset or has another value here; "+
				"export the same value, or use guard schedule for a new one", ended.Spec.ID, name)
		}
		variables = append(variables, text.Raw(name+"="+value))
	}
	return variables, nil
}

// digestOf stands for a value that may be secret. On a shared store it is keyed, so that nobody can test guesses at it.
func (q Queue) digestOf(name, value string) string {
	return q.identity(fmt.Sprintf("%.12x", sha256.Sum256([]byte(name+"="+value))))
}

// maxReruns bounds the walk from a job to its latest rerun.
const maxReruns = 10_000

// prerequisitesOfRerun is the latest rerun of each of a job's prerequisites. It fails unless each has succeeded or still may.
func (q Queue) prerequisitesOfRerun(ctx context.Context, ended *Job) (after []string, err error) {
	for _, id := range ended.Spec.After {
		latest, err := q.Get(ctx, id)
		for range maxReruns {
			if err != nil || latest.Rerun == "" {
				break
			}
			latest, err = q.Get(ctx, latest.Rerun)
		}
		switch {
		case errors.Is(err, ErrNoJob) && ended.Result.Outcome.HasRun():
			// It had succeeded, or this job would not have run.
		case errors.Is(err, ErrNoJob):
			return nil, fmt.Errorf("job %s was to run after job %s, whose result is gone (%w); use guard schedule", ended.Spec.ID, id, err)
		case err != nil:
			return nil, err
		case latest.Ended() && latest.State() != Succeeded:
			return nil, fmt.Errorf("job %s was to run after job %s, which ended as %s; %w", ended.Spec.ID, latest.Spec.ID, latest.State(), ErrPrerequisite)
		default:
			after = append(after, latest.Spec.ID)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(after))), nil
}

package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"
	"time"

	"guard/internal/guard"
	"guard/internal/state"
	"guard/internal/text"
)

// idLength gives a billion ids that are still easy to type.
const idLength = 6

var errIDTaken = errors.New("the id is taken")

// Submission is a job to store, and what to do about it.
type Submission struct {
	// Spec has as its Env only the variables to send to another host.
	Spec JobSpec
	// Delay is added to the due time, which is the store's now if Spec has none.
	Delay    time.Duration
	Replace  bool
	NoWorker bool
	// First is for Reschedule, which then puts the job ahead of its key's others.
	First bool
	// MaxDelay, unless zero, bounds the due time of a job that replaces others.
	MaxDelay time.Duration
	// Input is the job's stdin. If it is nil, Submit takes it from this process.
	Input *guard.Input
	// isRerun keeps a job that guard 0.2 stored with no directory from getting that of guard reschedule.
	isRerun bool
}

// Submit stores a job and sees to a worker. It also returns the ids of the jobs that this one replaces.
// Once the job is stored, every fault is only a warning: a caller that saw a failure would schedule it again.
func (q Queue) Submit(ctx context.Context, s Submission) (job *Job, replaced []string, err error) {
	if job, err = q.prepare(ctx, &s); err == nil && len(job.Spec.Call.AndKeys) > 0 {
		err = q.Keys().CheckStore(ctx, job.Spec.Request())
	}
	if err != nil {
		return nil, nil, err
	}
	if err := cmp.Or(q.checkReplaces(ctx, job), q.checkWorkerWillLast(ctx, job)); err != nil {
		return nil, nil, err
	}
	var twin *Job
	if s.MaxDelay > 0 {
		twin, err = q.applyMaxDelay(ctx, job, &s)
	} else if job.Spec.Deferred && !job.Replaces {
		twin, err = q.deferredTwin(ctx, job)
	}
	if err != nil {
		return nil, nil, err
	}
	if twin != nil {
		job = twin
	} else if job, replaced, err = q.addAndSupersede(ctx, job, s); err != nil || job.isSettled() {
		return job, nil, err
	}
	if err := q.summonWorker(ctx, job, s.NoWorker); err != nil {
		q.Warn(fmt.Errorf("job %s is stored, but %w", job.Spec.ID, err))
	}
	q.Sweep(ctx)
	return job, replaced, nil
}

// prepare makes a job with what it takes from its caller. Where it may run on another host, that is little.
func (q Queue) prepare(ctx context.Context, s *Submission) (job *Job, err error) {
	job = &Job{Spec: s.Spec, NoWorker: s.NoWorker, Replaces: s.Replace}
	spec := &job.Spec
	program, lookupErr := spec.Call.Resolve()
	// A job has a log in any case. Jitter moves the due time, so that it does not occupy a worker.
	s.Delay, spec.Call.Jitter, spec.Call.Log = s.Delay+rand.N(spec.Call.Jitter+1), 0, false
	switch {
	case lookupErr != nil && len(spec.After) > 0 && q.startsWithJob(ctx, spec.Call):
		return nil, fmt.Errorf("%[1]s is a job, not a program; for a further prerequisite, write: --after %[1]s", spec.Call.Args[0])
	case q.Store.Traits().ManyHosts:
		// Every worker there is started by hand, and keeps its own bound.
		spec.Lease, spec.Workers = cmp.Or(q.Backend.Lease, spec.Lease), 0
		if err := spec.Call.CheckSent(); err != nil {
			return nil, err
		}
	case spec.Origin == nil && lookupErr != nil:
		return nil, lookupErr
	default:
		if spec.Origin == nil {
			if spec.Origin, err = ownOrigin(); err != nil {
				return nil, err
			}
		}
		spec.Env, job.Context = text.Convert[text.Raw](guard.Without(os.Environ(), SecretVariable)), callerContext()
	}
	spec.Uses = map[string]string{}
	for _, name := range spec.Call.CallersVariables() {
		spec.Uses[name] = q.digestOf(name, os.Getenv(name))
	}
	if s.Input, err = q.readInput(ctx, spec, s.Input); err != nil {
		return nil, err
	}
	if spec.Deferred {
		spec.Identity = q.identity(spec.Call.JobIdentity(program, s.Input.Digest))
	}
	if spec.Origin == nil && spec.Call.Dir == "" && !s.isRerun {
		origin, err := ownOrigin()
		if err != nil {
			return nil, err
		}
		spec.Call.Dir = origin.Dir
	}
	return job, nil
}

// startsWithJob catches "--after A B", which makes B the command.
func (q Queue) startsWithJob(ctx context.Context, call guard.Spec) bool {
	if len(call.Args) == 0 {
		return false
	}
	_, err := q.Get(ctx, string(call.Args[0]))
	return err == nil
}

func ownOrigin() (*Origin, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, fmt.Errorf("a job runs in the current directory, which cannot be found: %w", err)
	}
	umask := syscall.Umask(0o077)
	syscall.Umask(umask)
	return &Origin{Dir: text.Raw(dir), Umask: umask}, nil
}

func (q Queue) addAndSupersede(ctx context.Context, draft *Job, s Submission) (job *Job, replaced []string, err error) {
	job, err = q.add(ctx, *draft, s.Delay, s.Input)
	switch {
	case errors.Is(err, state.ErrUnconfirmed):
		return nil, nil, fmt.Errorf("%w, so look for job %s in guard jobs before trying again", err, job.Spec.ID)
	case err != nil:
		return nil, nil, err
	case job.Ended():
		q.Warn(fmt.Errorf("job %s is cancelled: %s", job.Spec.ID, job.Result.Detail))
		if q.settle(ctx, job) == nil && !job.OwesHooks {
			job.OwesRow = false
		}
		return job, nil, nil
	}
	if replaced, err = q.Supersede(ctx, job); err != nil {
		q.Warn(fmt.Errorf("job %s is stored, but may not replace or be replaced: %w", job.Spec.ID, err))
	}
	return job, replaced, nil
}

// Add stores a spec durably, and gives it its id and its times.
func (q Queue) Add(ctx context.Context, spec JobSpec, delay time.Duration) (*Job, error) {
	return q.add(ctx, Job{Spec: spec}, delay, nil)
}

func (q Queue) add(ctx context.Context, draft Job, delay time.Duration, input *guard.Input) (job *Job, err error) {
	draft.HadPing, draft.SecretID = draft.Spec.Call.Ping != "", q.secretID()
	for err = errIDTaken; errors.Is(err, errIDTaken); {
		draft.Spec.ID = state.NewID(idLength)
		job, err = &draft, q.storeInput(ctx, draft.Spec, input)
		if err == nil {
			job, err = q.create(ctx, draft, delay)
		}
	}
	if err != nil && draft.Spec.InputSize > 0 {
		q.dropInput(ctx, draft.Spec.ID)
	}
	return job, err
}

// create writes a new job in one update with its prerequisites. They come first,
// so that a crash can leave a dependant that does not exist, but never one that nobody will tell.
func (q Queue) create(ctx context.Context, draft Job, delay time.Duration) (*Job, error) {
	var refs []state.Ref
	for _, id := range draft.Spec.After {
		refs = append(refs, jobRef(id))
	}
	job, last := draft, len(refs)
	_, err := q.Store.Update(ctx, append(refs, jobRef(draft.Spec.ID)), func(snapshots []state.Snapshot) (changes []state.Change, err error) {
		if snapshots[last].Data != nil {
			return nil, errIDTaken
		}
		now := snapshots[last].Now
		job, changes = draft, make([]state.Change, len(snapshots))
		job.AskedAt = now
		job.Spec.CreatedAt, job.Spec.DueAt = cmp.Or(draft.Spec.CreatedAt, now).UTC(), dueTime(draft.Spec.DueAt, delay, now)
		if job.orders, err = q.seal(job.Spec); err != nil {
			return nil, err
		}
		for i, id := range draft.Spec.After {
			if changes[i], err = job.dependOn(id, snapshots[i]); err != nil {
				return nil, err
			}
		}
		changes[last], err = job.store(now)
		return changes, err
	})
	return &job, err
}

// dueTime is a delay after a time, or else after now, rounded up to the due index's milliseconds.
func dueTime(at time.Time, delay time.Duration, now time.Time) time.Time {
	return cmp.Or(at, now).Add(delay + time.Millisecond - 1).Truncate(time.Millisecond).UTC()
}

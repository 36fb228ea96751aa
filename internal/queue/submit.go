package queue

import (
	"cmp"
	"context"
	"encoding/json"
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
	// PoolSize is that of the worker, if one has to be started.
	PoolSize int
}

// Submit stores a job and sees to a worker. It also returns the ids of the jobs that this one replaces.
// Once the job is stored, every fault is only a warning: a caller that saw a failure would schedule it again.
func (q Queue) Submit(ctx context.Context, s Submission) (job *Job, replaced []string, err error) {
	if err := q.complete(&s.Spec); err != nil {
		return nil, nil, err
	}
	// Jitter moves the due time, so that it does not occupy a worker.
	s.Delay, s.Spec.Call.Jitter = s.Delay+rand.N(s.Spec.Call.Jitter+1), 0
	job, err = q.Add(ctx, s.Spec, s.Delay)
	if errors.Is(err, state.ErrUnavailable) && job.Signature != "" {
		// A job is signed just before it is sent, and only the reply may have been lost.
		return nil, nil, fmt.Errorf("%w; job %s may have been stored, so look in guard jobs before trying again", err, job.Spec.ID)
	} else if err != nil {
		return nil, nil, err
	}
	if replaced, err = q.Supersede(ctx, job, s.Replace); err != nil {
		q.Warn(fmt.Errorf("job %s is stored, but may not replace or be replaced: %w", job.Spec.ID, err))
	}
	if err := q.summonWorker(ctx, s); err != nil {
		q.Warn(fmt.Errorf("job %s is stored, but %w", job.Spec.ID, err))
	}
	q.Sweep(ctx)
	return job, replaced, nil
}

// complete adds what a job takes from its caller. Where it may run on another host, that is little.
func (q Queue) complete(spec *JobSpec) error {
	_, lookupErr := spec.Call.Resolve()
	if q.Store.SpansHosts() {
		spec.Lease = q.Backend.Lease
		return nil
	}
	dir, err := os.Getwd()
	if err != nil {
		return fmt.Errorf("a job runs in the current directory, which cannot be found: %w", err)
	}
	umask := syscall.Umask(0o077)
	syscall.Umask(umask)
	spec.Origin = &Origin{Dir: text.Raw(dir), Umask: umask}
	spec.Env = text.Convert[text.Raw](guard.Without(os.Environ(), SecretVariable))
	return lookupErr
}

// Add stores a spec durably, and gives it its id and its times.
func (q Queue) Add(ctx context.Context, spec JobSpec, delay time.Duration) (*Job, error) {
	for {
		job := &Job{Version: state.Version, State: Pending, Spec: spec}
		job.Spec.ID = state.NewID(idLength)
		_, err := state.UpdateOne(ctx, q.Store, jobRef(job.Spec.ID), func(snapshot state.Snapshot) (_ state.Change, err error) {
			if snapshot.Data != nil {
				return state.Change{}, errIDTaken
			}
			job.Spec.CreatedAt = cmp.Or(spec.CreatedAt, snapshot.Now).UTC()
			job.Spec.DueAt = cmp.Or(spec.DueAt, snapshot.Now).Add(delay + time.Millisecond - 1).Truncate(time.Millisecond).UTC()
			if job.StoredSpec, err = json.Marshal(&job.Spec); err != nil {
				return state.Change{}, err
			}
			job.Signature = q.sign(job.StoredSpec)
			change, err := job.store(snapshot.Now)
			change.Enqueue = job.Spec.DueAt
			return change, err
		})
		if !errors.Is(err, errIDTaken) {
			return job, err
		}
	}
}

// summonWorker wakes the workers. If there is none, it starts one where it can.
func (q Queue) summonWorker(ctx context.Context, s Submission) error {
	workers, err := q.wake(ctx)
	switch {
	case len(workers.IDs) > 0:
		return cmp.Or(err, q.checkSecret(workers))
	case s.NoWorker:
		return err
	case q.Store.SpansHosts():
		return cmp.Or(err, errNoWorker)
	}
	if err := q.startBackgroundWorker(s.PoolSize); err != nil {
		return fmt.Errorf("no worker could be started (%w); start one with: guard worker", err)
	}
	return nil
}

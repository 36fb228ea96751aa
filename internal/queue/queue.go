// Package queue keeps delayed jobs, and sees that each starts at most once and that none is lost.
//
// The protocol. A job is a record of its own, with an entry in the due index until it ends
// (after.go has the exceptions).
//
//	pending ──> running ──> succeeded, failed, cancelled or interrupted
//	   └──────> cancelled, expired or failed
//
// Submit stores the job, then wakes the workers, or starts one if none of them can run it.
// A worker (package worker) decides which due job goes next, and starts a process for it (package runner).
// That runner claims the job by becoming present in its record. A claim writes nothing, so a runner
// that dies now leaves the job pending. Once it has the key's slot, the runner writes "running",
// and only then starts the command; it also writes the result.
// A running job with no presence has therefore died unseen, and whoever notices ends it as interrupted.
package queue

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"guard/internal/guard"
	"guard/internal/keys"
	"guard/internal/state"
	"guard/internal/state/backend"
)

// ErrNoJob is the answer about an id that has no record.
var ErrNoJob = errors.New("no such job")

// Queue is the jobs of a store.
type Queue struct {
	Store state.Store
	// Backend is how the processes that the queue starts find the same store.
	Backend backend.Choice
	// Secret signs and checks jobs on a store that spans hosts.
	Secret string
	// Warn is told of faults that do not stop the work.
	Warn func(error)
}

// Open is enough for looking at jobs and cancelling them.
func Open(choice backend.Choice, warn func(error)) (Queue, error) {
	store, err := choice.Open()
	return Queue{Store: store, Backend: choice, Warn: warn}, err
}

// OpenSigned is for adding and running jobs.
func OpenSigned(choice backend.Choice, warn func(error)) (Queue, error) {
	q, err := Open(choice, warn)
	if err != nil || !q.Store.Traits().ManyHosts {
		return q, err
	}
	if q.Secret = strings.TrimSpace(os.Getenv(SecretVariable)); q.Secret == "" {
		return q, fmt.Errorf("jobs on Redis are signed, so set %s to the same secret here and for every worker", SecretVariable)
	}
	return q, nil
}

// Keys are those of the same store.
func (q Queue) Keys() keys.Keys { return guard.KeysOf(q.Store, q.Warn, IsServing) }

func jobRef(id string) state.Ref { return state.Ref{Kind: state.Jobs, Name: id} }

// Get reads a job as it stands, and changes nothing.
func (q Queue) Get(ctx context.Context, id string) (*Job, error) {
	job, _, err := q.Inspect(ctx, id)
	return job, err
}

// Inspect is Get, with the snapshot that tells the store's time and whether a runner has claimed the job.
func (q Queue) Inspect(ctx context.Context, id string) (*Job, state.Snapshot, error) {
	job, snapshot, err := q.read(ctx, id)
	if err != nil || !job.noticeEnd(snapshot) {
		return job, snapshot, err
	}
	// A runner that was just in time may be writing the start of a job that looks expired,
	// and a job that ended properly since the read looks just like one that died.
	isStarting := job.State == Expired && len(snapshot.Holders()) > 0
	if job, snapshot, err = q.read(ctx, id); err == nil && !isStarting {
		job.noticeEnd(snapshot)
	}
	return job, snapshot, err
}

func (q Queue) read(ctx context.Context, id string) (*Job, state.Snapshot, error) {
	snapshot, err := q.Store.Read(ctx, jobRef(id))
	if err != nil {
		return nil, snapshot, err
	}
	job, err := decodeJob(snapshot, id)
	return job, snapshot, err
}

// update is edit, after which the dependants of an ended job get its result. If that fails, a worker does it.
func (q Queue) update(ctx context.Context, id string, edit func(job *Job, now time.Time) bool) (*Job, error) {
	job, err := q.edit(ctx, id, edit)
	if err == nil {
		_ = q.passOnResult(ctx, job)
	}
	return job, err
}

// edit changes a job atomically, after noticing an end that nobody saw. The function reports whether it changed anything.
func (q Queue) edit(ctx context.Context, id string, edit func(job *Job, now time.Time) bool) (job *Job, err error) {
	_, err = state.UpdateOne(ctx, q.Store, jobRef(id), func(snapshot state.Snapshot) (_ state.Change, err error) {
		if job, err = decodeJob(snapshot, id); err != nil {
			return state.Change{}, err
		}
		noticed := job.noticeEnd(snapshot)
		if edited := edit(job, snapshot.Now); !edited && !noticed {
			return state.Change{}, nil
		}
		return job.store(snapshot.Now)
	})
	return job, err
}

// recordEnd stores an end that nobody saw, which erases the job's environment.
func (q Queue) recordEnd(ctx context.Context, id string) (*Job, error) {
	return q.update(ctx, id, func(*Job, time.Time) bool { return false })
}

// recordUnattended is recordEnd for a reader. If a worker runs, that is left to it, so that its log tells of the end.
func (q Queue) recordUnattended(ctx context.Context, job *Job) {
	if (job.State == Expired || job.State == Interrupted) && (job.owesResult() || q.CheckWorkers(ctx) != nil) {
		_, _ = q.recordEnd(ctx, job.Spec.ID)
	}
}

func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

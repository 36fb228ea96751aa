// Package queue keeps jobs, which are runs that have not started. It sees that each starts at most once and that none is lost.
//
// A job is a record of its own. It has an entry in the due index, and a place on each of its keys' lists, until it is settled.
//
//	pending ──> running ──> ended ──> settled
//	   └──────────────────────┘
//
// Submit stores the job, then wakes the workers, or starts one if none of them can run it.
// A worker (package worker) decides which due job goes next, and starts a process for it (package runner).
// That runner reserves the job by becoming present in its record. This writes nothing, so a runner
// that dies now leaves the job pending. Once it has the key's slot, the runner marks the job as started,
// and only then starts the command. From there on the job is a run of its key, under the same id:
// the key stops it, enforces its timeout and records its end. The runner copies the result into the job's record,
// and if the runner has died, whoever reads the job next takes the result from the key.
package queue

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"guard/internal/guard"
	"guard/internal/keys"
	"guard/internal/rules"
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

// Inspect is Get, with the snapshot that tells the store's time and whether a runner has reserved the job.
func (q Queue) Inspect(ctx context.Context, id string) (*Job, state.Snapshot, error) {
	job, snapshot, err := q.read(ctx, id)
	switch {
	case err != nil:
	case job.isOrphan():
		return q.askKey(ctx, job, snapshot)
	case job.noticeExpiry(snapshot.Now):
		// A runner that was just in time may be writing the start of a job that looks expired.
		isStarting := len(snapshot.Holders()) > 0
		if job, snapshot, err = q.read(ctx, id); err == nil && !isStarting {
			job.noticeExpiry(snapshot.Now)
		}
	}
	return job, snapshot, err
}

// isOrphan reports whether the job has started and its runner is gone, so that only its key knows more.
func (j *Job) isOrphan() bool { return j.State() == Running && !j.hasRunner }

// askKey finds out what has become of an orphan. Its command may well run on.
func (q Queue) askKey(ctx context.Context, orphan *Job, snapshot state.Snapshot) (*Job, state.Snapshot, error) {
	run, err := q.Keys().Run(ctx, orphan.Spec.Call.Key, orphan.Spec.ID)
	isUnknown := errors.Is(err, keys.ErrNoRun)
	if !isUnknown && (err != nil || run.Holder != nil) {
		return orphan, snapshot, err
	}
	// A job whose runner ended it or put it back since the first read looks just like an orphan.
	job, snapshot, err := q.read(ctx, orphan.Spec.ID)
	if err != nil || !job.isOrphan() || job.Run.ID != orphan.Run.ID {
		return job, snapshot, err
	}
	if isUnknown {
		run.Result = job.Result
		run.Outcome, run.Reason = rules.Failed, rules.ReasonUnseen
	}
	job.end(run.Result, snapshot.Now)
	job.OwesRow, job.isEndUnsaved = isUnknown, true
	return job, snapshot, nil
}

func (q Queue) read(ctx context.Context, id string) (*Job, state.Snapshot, error) {
	snapshot, err := q.Store.Read(ctx, jobRef(id))
	if err != nil {
		return nil, snapshot, err
	}
	job, err := decodeJob(snapshot, id)
	return job, snapshot, err
}

// edit changes a job atomically, after noticing whether it has expired. The function reports whether it changed anything.
func (q Queue) edit(ctx context.Context, id string, edit func(job *Job, now time.Time) bool) (job *Job, err error) {
	_, err = state.UpdateOne(ctx, q.Store, jobRef(id), func(snapshot state.Snapshot) (_ state.Change, err error) {
		if job, err = decodeJob(snapshot, id); err != nil {
			return state.Change{}, err
		}
		expired := job.noticeExpiry(snapshot.Now)
		if edited := edit(job, snapshot.Now); !edited && !expired {
			return state.Change{}, nil
		}
		return job.store(snapshot.Now)
	})
	return job, err
}

// ReadsAtOnce is how many calls Overlap has under way.
const ReadsAtOnce = 64

// Overlap calls read for each index below count. On a server the calls overlap, to share their round trips.
// On files they do not, as each would take a thread and descriptors.
func (q Queue) Overlap(count int, read func(i int)) {
	var reads sync.WaitGroup
	for i := range count {
		if !q.Store.Traits().Remote {
			read(i)
			continue
		}
		if i%ReadsAtOnce == 0 {
			reads.Wait()
		}
		reads.Go(func() { read(i) })
	}
	reads.Wait()
}

func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

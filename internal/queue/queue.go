package queue

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"guard/internal/guard"
	"guard/internal/state"
)

// SecretVariable holds the secret with which jobs on a shared store are signed.
const SecretVariable = "GUARD_QUEUE_SECRET"

// idLength gives a billion ids that are still easy to type.
const idLength = 6

// ErrNoJob is the answer about an id that has no record.
var ErrNoJob = errors.New("no such job")

var errIDTaken = errors.New("the id is taken")

// Queue is the jobs of a store.
type Queue struct {
	Store state.Store
	// Secret signs and checks jobs. It is empty on files, where ownership does that.
	Secret string
	// Warn is told of faults that do not stop the work.
	Warn func(error)
}

func (q Queue) keys() guard.Keys { return guard.Keys{Store: q.Store, Warn: q.Warn} }

func jobRef(id string) state.Ref { return state.Ref{Kind: state.Jobs, Name: id} }

// decodeJob reads a job. The id is empty when only the record knows it.
func decodeJob(snapshot state.Snapshot, id string) (*Job, error) {
	if snapshot.Data == nil && snapshot.Err == nil {
		return nil, ErrNoJob
	}
	job := &Job{}
	if err := state.Decode(snapshot, job); err != nil {
		return nil, err
	}
	if id != "" && job.Spec.ID != id {
		return nil, fmt.Errorf("%s is %w (it names another job)", snapshot.Place, state.ErrDamaged)
	}
	return job, nil
}

// Add stores an order durably, and gives it its id. An order with no due time is due after delay, by the store's clock.
func (q Queue) Add(order JobSpec, delay time.Duration) (*Job, error) {
	for {
		job := &Job{Version: state.Version, State: Pending, JobSpec: order}
		job.Spec.ID = state.NewID(idLength)
		_, err := q.Store.Update(jobRef(job.Spec.ID), func(snapshot state.Snapshot) (_ state.Change, err error) {
			if snapshot.Data != nil {
				return state.Change{}, errIDTaken
			}
			due := order.DueAt
			if due.IsZero() {
				due = snapshot.Now
			}
			job.Spec.CreatedAt = cmp.Or(order.CreatedAt, snapshot.Now).UTC()
			job.Spec.DueAt = due.Add(delay + time.Millisecond - 1).Truncate(time.Millisecond).UTC()
			if job.Signature, err = sign(job.Spec, q.Secret); err != nil {
				return state.Change{}, err
			}
			change, err := job.store(snapshot.Now)
			change.Enqueue = job.Spec.DueAt
			return change, err
		})
		if !errors.Is(err, errIDTaken) {
			return job, err
		}
	}
}

// Get reads a job as it stands, and changes nothing.
func (q Queue) Get(id string) (*Job, error) {
	job, _, err := q.inspect(id)
	return job, err
}

func (q Queue) inspect(id string) (*Job, state.Snapshot, error) {
	snapshot, err := q.Store.Read(jobRef(id))
	if err != nil {
		return nil, snapshot, err
	}
	job, err := decodeJob(snapshot, id)
	if err != nil || !job.settle(snapshot) {
		return job, snapshot, err
	}
	// A runner that was just in time may be writing the start of a job that looks expired,
	// and a job that ended properly since the read looks just like one that died.
	isStarting := job.State == Expired && len(snapshot.Holders()) > 0
	if snapshot, err = q.Store.Read(jobRef(id)); err != nil {
		return nil, snapshot, err
	}
	if job, err = decodeJob(snapshot, id); err == nil && !isStarting {
		job.settle(snapshot)
	}
	return job, snapshot, err
}

// Each reads every job, in no order. One that cannot be read is only a warning.
func (q Queue) Each(visit func(*Job)) error {
	return q.Store.Each(state.Jobs, func(snapshot state.Snapshot) error {
		job, err := decodeJob(snapshot, "")
		if err == nil && job.settle(snapshot) {
			if job, err = q.Get(job.Spec.ID); err == nil {
				q.recordUnattended(job)
			}
		}
		if err == nil {
			visit(job)
		} else if !errors.Is(err, ErrNoJob) {
			q.Warn(err)
		}
		return nil
	})
}

// update settles a job and edits it atomically. The edit reports whether it changed anything.
func (q Queue) update(id string, edit func(job *Job, now time.Time) bool) (job *Job, err error) {
	_, err = q.Store.Update(jobRef(id), func(snapshot state.Snapshot) (_ state.Change, err error) {
		if job, err = decodeJob(snapshot, id); err != nil {
			return state.Change{}, err
		}
		settled := job.settle(snapshot)
		if edited := edit(job, snapshot.Now); !edited && !settled {
			return state.Change{}, nil
		}
		return job.store(snapshot.Now)
	})
	return job, err
}

// refresh records what happened to a job while nobody was looking.
func (q Queue) refresh(id string) (*Job, error) {
	return q.update(id, func(*Job, time.Time) bool { return false })
}

// recordUnattended stores an end that only a reader has noticed, which erases the environment.
// If a worker runs, that is left to it, so that its log tells of the end.
func (q Queue) recordUnattended(job *Job) {
	if job.State != Expired && job.State != Interrupted {
		return
	}
	if workers, err := q.Workers(); err == nil && len(workers) == 0 {
		_, _ = q.refresh(job.Spec.ID)
	}
}

// Sweep drops a few ended jobs that are past their retention. Its faults are not the caller's concern.
func (q Queue) Sweep() {
	_ = q.Store.Sweep(state.Jobs, func(snapshot state.Snapshot) (state.Change, error) {
		job, err := decodeJob(snapshot, "")
		if err != nil {
			return state.Change{}, err
		}
		change, err := job.store(snapshot.Now)
		change.Delete = change.Keep <= 0
		return change, err
	})
	// A recentJobs is due for review only when all its jobs are long past.
	_ = q.Store.Sweep(state.RecentJobs, expireRecent)
}

// Prune drops the jobs that ended at least this long ago, and counts them.
func (q Queue) Prune(idle time.Duration) (int, error) {
	dropped, awaited := map[string]bool{}, map[string]bool{}
	// Any record tells the store's time.
	start, err := q.Store.Read(workerListRef())
	if err != nil {
		return 0, err
	}
	err = q.Store.UpdateAll(state.Jobs, func(snapshot state.Snapshot) (state.Change, error) {
		job, err := decodeJob(snapshot, "")
		if err != nil {
			q.Warn(err)
			return state.Change{}, nil
		}
		job.settle(snapshot)
		if !job.State.Ended() {
			awaited[job.Spec.Call.Key] = true
		}
		if !job.State.Ended() || snapshot.Now.Sub(job.FinishedAt) < idle {
			return state.Change{}, nil
		}
		dropped[job.Spec.ID] = true
		change, err := job.store(snapshot.Now)
		change.Data, change.Delete = nil, true
		return change, err
	})
	if err != nil {
		return len(dropped), err
	}
	return len(dropped), q.Store.UpdateAll(state.RecentJobs, func(snapshot state.Snapshot) (state.Change, error) {
		list, err := decodeRecent(snapshot)
		return state.Change{Delete: err == nil && !awaited[list.Key] && list.UpdatedAt.Before(start.Now)}, nil
	})
}

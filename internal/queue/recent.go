package queue

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"guard/internal/state"
)

// recentLength is how many of a key's latest jobs a replacement can reach.
const recentLength = 100

// recentJobs lists the latest jobs of one key, so that they can be replaced without a search.
// Its updates put racing replacements in one order, so exactly one of them survives.
type recentJobs struct {
	Version   int         `json:"version"`
	Key       string      `json:"key"`
	Jobs      []recentJob `json:"jobs"`
	UpdatedAt time.Time   `json:"updated_at"`
	LastDue   time.Time   `json:"last_due"`
}

type recentJob struct {
	ID       string `json:"id"`
	Deferred bool   `json:"deferred,omitempty"`
	// CreatedAt orders deferred calls, which may wait for different times before they get here.
	CreatedAt time.Time `json:"created_at,omitzero"`
}

func (r *recentJobs) FormatVersion() int { return r.Version }

func (r *recentJobs) Validate() error { return nil }

func recentRef(key string) state.Ref { return state.Ref{Kind: state.RecentJobs, Name: key} }

// decodeRecent takes a missing or damaged list for an empty one.
func decodeRecent(snapshot state.Snapshot) (*recentJobs, error) {
	list := &recentJobs{}
	if err := state.Decode(snapshot, list); errors.Is(err, state.ErrDamaged) {
		return &recentJobs{Version: state.Version}, nil
	} else if err != nil {
		return nil, err
	}
	return list, nil
}

func (q Queue) readRecent(ctx context.Context, key string) (list *recentJobs, now time.Time, err error) {
	snapshot, err := q.Store.Read(ctx, recentRef(key))
	if err == nil {
		list, err = decodeRecent(snapshot)
	}
	return list, snapshot.Now, err
}

func (r *recentJobs) store(now time.Time) (change state.Change, err error) {
	change.Keep = r.LastDue.Add(Retention).Sub(now)
	change.Delete = change.Keep <= 0
	if !change.Delete {
		change.Data, err = json.Marshal(r)
	}
	return change, err
}

func expireRecent(snapshot state.Snapshot) (state.Change, error) {
	list, err := decodeRecent(snapshot)
	if err != nil {
		return state.Change{}, err
	}
	return list.store(snapshot.Now)
}

// Supersede notes a new job under its key, and withdraws those that it supersedes: all that are pending
// if it replaces, and the deferred ones if it is deferred. The new job is already stored, so a crash
// here can leave two jobs but never none. A deferred job that finds a later call's withdraws itself, and takes that one's id.
func (q Queue) Supersede(ctx context.Context, job *Job, replace bool) (replaced []string, err error) {
	spec := &job.Spec
	var superseded []recentJob
	var later string
	// A job that replaced one that it waits for would cancel itself.
	var spared map[string]bool
	if replace {
		if spared, err = q.awaitedBy(ctx, job); err != nil {
			return nil, err
		}
	}
	_, err = state.UpdateOne(ctx, q.Store, recentRef(spec.Call.Key), func(snapshot state.Snapshot) (state.Change, error) {
		list, err := decodeRecent(snapshot)
		if err != nil {
			return state.Change{}, err
		}
		superseded, later = nil, ""
		for _, entry := range list.Jobs {
			// A stamp in the future says only that the clock was set back.
			if spec.Deferred && entry.Deferred && entry.CreatedAt.After(spec.CreatedAt) && !entry.CreatedAt.After(snapshot.Now) {
				later = entry.ID
				return state.Change{}, nil
			}
		}
		list.Jobs = slices.DeleteFunc(list.Jobs, func(entry recentJob) bool {
			goes := replace && !spared[entry.ID] || spec.Deferred && entry.Deferred
			if goes {
				superseded = append(superseded, entry)
			}
			return goes
		})
		list.Jobs = append(list.Jobs[max(0, len(list.Jobs)+1-recentLength):], recentJob{spec.ID, spec.Deferred, spec.CreatedAt})
		list.Key, list.UpdatedAt = spec.Call.Key, snapshot.Now.UTC()
		if spec.DueAt.After(list.LastDue) {
			list.LastDue = spec.DueAt
		}
		change, err := list.store(snapshot.Now)
		change.Durable = replace || spec.Deferred
		return change, err
	})
	if err == nil && later != "" {
		_, err = q.withdraw(ctx, spec.ID, "replaced by job "+later, time.Time{})
		spec.ID = later
	}
	if err != nil || len(superseded) == 0 {
		return nil, err
	}
	// If this call was held up until its job had started, that run is no substitute for a later call's.
	var startedAt time.Time
	if current, err := q.Get(ctx, spec.ID); err == nil {
		startedAt = current.StartedAt
	}
	for _, entry := range superseded {
		withdrawn, withdrawErr := q.withdraw(ctx, entry.ID, "replaced by job "+spec.ID, startedAt)
		err = errors.Join(err, withdrawErr)
		if withdrawn {
			replaced = append(replaced, entry.ID)
		}
	}
	return replaced, err
}

// extendRecent keeps a key's list for as long as a job that was moved may need replacing.
func (q Queue) extendRecent(ctx context.Context, spec JobSpec) error {
	_, err := state.UpdateOne(ctx, q.Store, recentRef(spec.Call.Key), func(snapshot state.Snapshot) (state.Change, error) {
		list, err := decodeRecent(snapshot)
		if err != nil || len(list.Jobs) == 0 || !spec.DueAt.After(list.LastDue) {
			return state.Change{}, err
		}
		list.LastDue = spec.DueAt
		return list.store(snapshot.Now)
	})
	return err
}

// dropDeferred withdraws what a key deferred before the making of a call that was allowed.
// The older command would otherwise run after the newer one.
func (q Queue) dropDeferred(ctx context.Context, key string, before time.Time) error {
	list, _, err := q.readRecent(ctx, key)
	if err != nil {
		return err
	}
	for _, entry := range list.Jobs {
		if !entry.Deferred {
			continue
		}
		if withdrawn, err := q.withdraw(ctx, entry.ID, "replaced by a call that was allowed", before); err != nil {
			return err
		} else if withdrawn {
			q.WakeWorkers(ctx)
		}
	}
	return nil
}

// withdraw cancels a job if it is pending, and older than before where that is given.
// A deferred job leaves no record, as a flood of calls would leave a flood of them.
func (q Queue) withdraw(ctx context.Context, id, note string, before time.Time) (withdrawn bool, err error) {
	var job *Job
	_, err = state.UpdateOne(ctx, q.Store, jobRef(id), func(snapshot state.Snapshot) (_ state.Change, err error) {
		job, err = decodeJob(snapshot, id)
		withdrawn = err == nil && job.State == Pending && (before.IsZero() || job.Spec.CreatedAt.Before(before))
		if !withdrawn {
			return state.Change{}, nil
		}
		job.end(Cancelled, note, snapshot.Now)
		change, err := job.store(snapshot.Now)
		if job.Spec.Deferred && len(snapshot.Holders()) == 0 && !job.owesResult() {
			change.Data, change.Delete = nil, true
		}
		return change, err
	})
	if err != nil || !withdrawn {
		return false, err
	}
	return true, q.passOnResult(ctx, job)
}

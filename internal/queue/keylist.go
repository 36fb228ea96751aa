package queue

import (
	"context"
	"errors"
	"slices"
	"time"

	"guard/internal/state"
)

// A key has two lists of jobs, so that a command about one key reads no other's.

// openList has the jobs that are not settled, whether the key is their own or a further one.
func openList(key string) string { return "key:" + key }

// failedList has the failures of which guard wait has not told.
func failedList(key string) string { return "failed:" + key }

func (j *Job) lists() (lists []string) {
	if !j.isSettled() {
		for _, key := range j.Spec.Keys() {
			lists = append(lists, openList(key))
		}
	}
	if j.Unreported {
		lists = append(lists, failedList(j.Spec.Call.Key))
	}
	return lists
}

// OfKey reads the jobs of a key that are not settled, in the order in which they start. It changes no job.
func (q Queue) OfKey(ctx context.Context, key string) ([]*Job, error) {
	ids, err := q.openIDs(ctx, key)
	if err != nil {
		return nil, err
	}
	return q.readListed(ctx, openList(key), ids)
}

func (q Queue) openIDs(ctx context.Context, key string) ([]string, error) {
	older, err := q.olderIDs(ctx, key)
	if err != nil {
		return nil, err
	}
	ids, err := q.Store.Listed(ctx, openList(key))
	return slices.Compact(slices.Sorted(slices.Values(append(ids, older...)))), err
}

// olderIDs searches for the jobs that a release before 0.3 stored, which are on no list. Such a release left a backlog
// record for each key with jobs. The record goes once a search finds none, and so do the searches.
func (q Queue) olderIDs(ctx context.Context, key string) (ids []string, err error) {
	ref := state.Ref{Kind: state.Backlogs, Name: key}
	backlog, err := q.Store.Read(ctx, ref)
	if err != nil || backlog.Data == nil {
		return nil, err
	}
	err = q.Store.Each(ctx, state.Jobs, func(snapshot state.Snapshot) error {
		if job, err := decodeJob(snapshot, ""); err == nil && job.isUnlisted() && job.Spec.Call.Key == key {
			ids = append(ids, job.Spec.ID)
		}
		return nil
	})
	if err == nil && len(ids) == 0 {
		_, _ = state.UpdateOne(ctx, q.Store, ref, func(snapshot state.Snapshot) (state.Change, error) {
			return state.Change{Delete: slices.Equal(snapshot.Data, backlog.Data)}, nil
		})
	}
	return ids, err
}

func (j *Job) isUnlisted() bool { return j.Version < state.Version && !j.isSettled() }

// readListed reads the jobs on a list. One that cannot be read is only a warning.
func (q Queue) readListed(ctx context.Context, list string, ids []string) ([]*Job, error) {
	jobs, errs := make([]*Job, len(ids)), make([]error, len(ids))
	q.Overlap(len(ids), func(i int) {
		job, err := q.Get(ctx, ids[i])
		switch {
		case errors.Is(err, ErrNoJob) || err == nil && job.Version == state.Version && !slices.Contains(job.listedOn, list):
			q.unlistIfStale(ctx, state.Member{List: list, Job: ids[i]})
		case err == nil:
			job.orders = orders{}
			jobs[i] = job
		default:
			errs[i] = err
		}
	})
	for _, err := range errs {
		if errors.Is(err, state.ErrUnavailable) || err != nil && ctx.Err() != nil {
			return nil, err
		} else if err != nil {
			q.Warn(err)
		}
	}
	jobs = slices.DeleteFunc(jobs, func(job *Job) bool { return job == nil })
	slices.SortFunc(jobs, compareJobs)
	return jobs, nil
}

// unlistIfStale clears away what a crash has left. It looks again under the job's lock, as a job is listed just before it is written.
func (q Queue) unlistIfStale(ctx context.Context, member state.Member) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, _ = state.UpdateOne(ctx, q.Store, jobRef(member.Job), func(snapshot state.Snapshot) (state.Change, error) {
		job, err := decodeJob(snapshot, member.Job)
		if errors.Is(err, ErrNoJob) || err == nil && !slices.Contains(job.listedOn, member.List) {
			return state.Change{Unlist: []state.Member{member}}, nil
		}
		return state.Change{}, nil
	})
}

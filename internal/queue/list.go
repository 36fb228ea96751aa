package queue

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"guard/internal/keys"
	"guard/internal/state"
)

// maxExplained bounds how many due jobs a listing asks the rules about.
const maxExplained = 100

// Listed is a job without its environment.
type Listed struct {
	*Job
	// Waiting is why the key's rules hold back a job that is due, if they do.
	Waiting *keys.Verdict
}

// Each reads every job, in no order. One that cannot be read is only a warning.
func (q Queue) Each(ctx context.Context, visit func(job *Job, now time.Time)) error {
	return q.Store.Each(ctx, state.Jobs, func(snapshot state.Snapshot) error {
		job, err := decodeJob(snapshot, "")
		if err == nil && job.noticeEnd(snapshot) {
			if job, err = q.Get(ctx, job.Spec.ID); err == nil {
				q.recordUnattended(ctx, job)
			}
		}
		if err == nil {
			visit(job, snapshot.Now)
		} else if !errors.Is(err, ErrNoJob) {
			q.Warn(err)
		}
		return nil
	})
}

// List gives the jobs in the order in which they start, with the ended ones if asked.
func (q Queue) List(ctx context.Context, withEnded bool) (listed []Listed, err error) {
	var now time.Time
	err = q.Each(ctx, func(job *Job, storeTime time.Time) {
		now = storeTime
		if withEnded || !job.State.Ended() {
			job.Spec.Env, job.StoredSpec = nil, nil
			listed = append(listed, Listed{Job: job})
		}
	})
	slices.SortFunc(listed, func(a, b Listed) int {
		return cmp.Or(a.Spec.DueAt.Compare(b.Spec.DueAt), a.Spec.CreatedAt.Compare(b.Spec.CreatedAt))
	})
	earlier, explained := map[string][]string{}, 0
	for i, job := range listed {
		if job.State != Pending || job.Spec.DueAt.After(now) || explained == maxExplained {
			continue
		}
		key := job.Spec.Call.Key
		if v, err := q.Keys().Explain(ctx, job.Spec.Request(), earlier[key]); err == nil && !v.Allowed() {
			listed[i].Waiting = &v
		}
		earlier[key], explained = append(earlier[key], job.Spec.ID), explained+1
	}
	if slices.ContainsFunc(listed, func(job Listed) bool { return job.State == Pending }) {
		q.warnIfStranded(ctx, "jobs are pending")
	}
	return listed, err
}

package queue

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"time"
)

// applyMaxDelay brings a replacing job forward, to no later than MaxDelay after the first call that it stands for.
// If that time is already a pending job's, which would do just the same, it returns that job to stand for this call too:
// a flood of calls could otherwise replace each job in the moment before its start.
func (q Queue) applyMaxDelay(ctx context.Context, job *Job, s *Submission) (twin *Job, err error) {
	pending, now, err := q.pendingBefore(ctx, job)
	if err != nil {
		return nil, err
	}
	job.FirstCallAt = now.UTC()
	for _, other := range pending {
		if first := cmp.Or(other.FirstCallAt, other.Spec.CreatedAt); first.Before(job.FirstCallAt) {
			job.FirstCallAt = first
		}
	}
	latest := job.FirstCallAt.Add(s.MaxDelay).Truncate(time.Millisecond)
	if !dueTime(job.Spec.DueAt, s.Delay, now).After(latest) {
		return nil, nil
	}
	if len(pending) == 1 && !pending[0].Due().After(dueTime(latest, 0, now)) {
		if twin := q.twinOf(ctx, job, pending[0].Spec.ID); twin != nil {
			twin.AskedAt = now
			return twin, nil
		}
	}
	// A time that has passed would count against the job's --wait and --expire.
	job.Spec.DueAt, s.Delay = slices.MaxFunc([]time.Time{latest, now}, time.Time.Compare), 0
	return nil, nil
}

// pendingBefore finds the jobs that a draft would replace. If all that were listed have ended by the time
// they are read, a racing call has replaced them, and its job is on the list by now.
func (q Queue) pendingBefore(ctx context.Context, draft *Job) (pending []*Job, now time.Time, err error) {
	probe := Job{Spec: draft.Spec, Awaited: draft.Spec.After}
	for before := []string{}; ; {
		ids, err := q.openIDs(ctx, draft.Spec.Call.Key)
		if err == nil {
			pending, now, err = q.rivalsOf(ctx, &probe)
		}
		if err != nil || len(pending) > 0 || slices.Equal(ids, before) {
			return pending, now, err
		}
		before = ids
	}
}

// twinOf returns the job with an id if it is pending, and differs from a draft only in its times.
func (q Queue) twinOf(ctx context.Context, draft *Job, id string) *Job {
	if job, err := q.Get(ctx, id); err == nil && job.State() == Pending && q.Unseal(job) == nil && doTheSame(job.Spec, draft.Spec) {
		return job
	}
	return nil
}

func doTheSame(a, b JobSpec) bool {
	b.ID, b.CreatedAt, b.DueAt = a.ID, a.CreatedAt, a.DueAt
	first, _ := json.Marshal(&a)
	second, _ := json.Marshal(&b)
	return a.InputSize == 0 && bytes.Equal(first, second)
}

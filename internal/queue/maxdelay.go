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
	pending, now, err := q.recentPending(ctx, job.Spec.Call.Key)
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
	if len(pending) == 1 && !pending[0].Due().After(dueTime(latest, 0, now)) && q.Verify(pending[0]) == nil && doTheSame(pending[0].Spec, job.Spec) {
		pending[0].AskedAt = now
		return pending[0], nil
	}
	// A time that has passed would count against the job's --wait and --expire.
	job.Spec.DueAt, s.Delay = slices.MaxFunc([]time.Time{latest, now}, time.Time.Compare), 0
	return nil, nil
}

// recentPending finds a key's latest pending jobs. A racing replacement changes the list before it withdraws any, so it is not missed.
func (q Queue) recentPending(ctx context.Context, key string) (pending []*Job, now time.Time, err error) {
	for seen := map[string]bool{}; len(pending) == 0; {
		var list *recentJobs
		if list, now, err = q.readRecent(ctx, key); err != nil {
			return nil, now, err
		}
		fresh := slices.DeleteFunc(list.Jobs, func(entry recentJob) bool { return seen[entry.ID] })
		if len(fresh) == 0 {
			break
		}
		for _, entry := range fresh {
			seen[entry.ID] = true
			if job, err := q.Get(ctx, entry.ID); err == nil && job.State == Pending {
				pending = append(pending, job)
			}
		}
	}
	return pending, now, nil
}

func doTheSame(a, b JobSpec) bool {
	b.ID, b.CreatedAt, b.DueAt = a.ID, a.CreatedAt, a.DueAt
	first, _ := json.Marshal(&a)
	second, _ := json.Marshal(&b)
	return a.InputSize == 0 && bytes.Equal(first, second)
}

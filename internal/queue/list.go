package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"guard/internal/keys"
	"guard/internal/state"
)

// maxExplained bounds how many jobs of one key a listing asks the rules about.
const maxExplained = 10

// Listed is a job without its environment. If it is due and has not started, one of the other fields, or Awaited, says why.
type Listed struct {
	*Job
	// Now is the store's time.
	Now time.Time
	// Waiting is why the key's rules hold it back.
	Waiting *keys.Verdict
	// Behind counts the due jobs of its key queue that go first.
	Behind int
	// Stranded is why no worker can run it.
	Stranded error
	Capacity Capacity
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

// Find returns any job that matches, or nil. It passes over those that cannot be read.
func (q Queue) Find(ctx context.Context, matches func(*Job) bool) (found *Job, err error) {
	errFound := errors.New("found")
	err = q.Store.Each(ctx, state.Jobs, func(snapshot state.Snapshot) error {
		if job, err := decodeJob(snapshot, ""); err == nil && matches(job) {
			found = job
			return errFound
		}
		return nil
	})
	return found, ignore(err, errFound)
}

// List gives the jobs of a key, or all if that is empty, in the order in which they start, with the ended ones if asked.
func (q Queue) List(ctx context.Context, key string, withEnded bool) (listed []Listed, err error) {
	var running []*Job
	err = q.Each(ctx, func(job *Job, now time.Time) {
		job.eraseSecrets()
		if job.State == Running {
			running = append(running, job)
		}
		if (withEnded || !job.State.Ended()) && (key == "" || key == job.Spec.Call.Key) {
			listed = append(listed, Listed{Job: job, Now: now})
		}
	})
	slices.SortFunc(listed, func(a, b Listed) int { return compareJobs(a.Job, b.Job) })
	q.explainRules(ctx, listed)
	q.explainWorkers(ctx, listed, running)
	return listed, err
}

func (q Queue) explainRules(ctx context.Context, listed []Listed) {
	ready := map[string][]string{}
	var asked []*Listed
	for i, job := range listed {
		if name := job.Spec.KeyQueue(); job.IsReady(job.Now) {
			listed[i].Behind, ready[name] = len(ready[name]), append(ready[name], job.Spec.ID)
			if listed[i].Behind < maxExplained {
				asked = append(asked, &listed[i])
			}
		}
	}
	q.Overlap(len(asked), func(i int) {
		job := asked[i]
		if v, err := q.Keys().Explain(ctx, job.Spec.Request(), ready[job.Spec.KeyQueue()][:job.Behind]); err == nil && !v.Allowed() {
			job.Waiting = &v
		}
	})
}

// explainWorkers also warns, once, of pending jobs that no worker can run.
func (q Queue) explainWorkers(ctx context.Context, listed []Listed, running []*Job) {
	workers, err := q.workers(ctx)
	if err != nil {
		return
	}
	var stranded error
	for i, job := range listed {
		switch {
		case job.State != Pending:
		case len(workers.able(job.Job)) == 0:
			stranded = workers.whyNone()
			listed[i].Stranded = stranded
		case job.IsReady(job.Now) && job.Behind == 0:
			listed[i].Capacity = workers.capacityFor(job.Job, running)
		}
	}
	if stranded != nil {
		q.Warn(fmt.Errorf("jobs are pending, but %w", stranded))
	}
}

// compareJobs orders jobs as they start.
func compareJobs(a, b *Job) int {
	return cmp.Or(a.Due().Compare(b.Due()), a.Spec.CreatedAt.Compare(b.Spec.CreatedAt))
}

package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"guard/internal/keys"
	"guard/internal/state"
)

// maxExplained bounds how many jobs of one key a listing asks the rules about.
const maxExplained = 10

// Listed is a job in a listing. If it is due and has not started, one of the other fields, or Awaited, says why.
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
	// FullPool, unless zero, is the size of the pools in which it finds no room.
	FullPool int
}

// Scan reads every job, in no order, and changes nothing. One that cannot be read is only a warning.
func (q Queue) Scan(ctx context.Context, visit func(job *Job, now time.Time) error) error {
	return q.Store.Each(ctx, state.Jobs, func(snapshot state.Snapshot) error {
		job, err := decodeJob(snapshot, "")
		if err == nil && (job.isOrphan() || job.noticeExpiry(snapshot.Now)) {
			job, err = q.Get(ctx, job.Spec.ID)
		}
		if err == nil {
			job.orders = orders{}
			return visit(job, snapshot.Now)
		} else if !errors.Is(err, ErrNoJob) {
			q.Warn(err)
		}
		return nil
	})
}

// Each is Scan that also saves the ends that it finds, which erases those jobs' secrets.
func (q Queue) Each(ctx context.Context, visit func(job *Job, now time.Time)) error {
	return q.Scan(ctx, func(job *Job, now time.Time) error {
		q.saveIfNew(ctx, job)
		visit(job, now)
		return nil
	})
}

func (q Queue) saveIfNew(ctx context.Context, job *Job) {
	if job.isEndUnsaved {
		_, _ = q.save(ctx, job)
	}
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

// Selection picks the jobs of a listing. The zero Selection picks those that have not ended.
type Selection struct {
	// Key, unless empty, is a key that the jobs must have. Matches, unless nil, must accept one of their keys.
	Key     string
	Matches func(key string) bool
	// Ended adds the ended jobs. Failed leaves only the failures that have not been run again.
	Ended, Failed bool
}

func (s Selection) picks(job *Job) bool {
	switch names := job.Spec.Keys(); {
	case s.Key != "" && !slices.Contains(names, s.Key), s.Matches != nil && !slices.ContainsFunc(names, s.Matches):
		return false
	case s.Failed:
		return job.HasFailed() && job.Rerun == ""
	}
	return !job.Ended() || s.Ended && !job.WasReplaced()
}

// List gives some jobs in the order in which they start.
func (q Queue) List(ctx context.Context, selection Selection) (listed []Listed, err error) {
	add := func(job *Job, now time.Time) {
		if selection.picks(job) {
			listed = append(listed, Listed{Job: job, Now: now})
		}
	}
	if selection.Key == "" || selection.Ended || selection.Failed {
		err = q.Each(ctx, add)
	} else {
		err = q.eachOfKey(ctx, selection.Key, add)
	}
	slices.SortFunc(listed, func(a, b Listed) int { return compareJobs(a.Job, b.Job) })
	q.explainRules(ctx, listed)
	q.explainWorkers(ctx, listed)
	return listed, err
}

// eachOfKey is Each for the jobs that OfKey reads.
func (q Queue) eachOfKey(ctx context.Context, key string, visit func(job *Job, now time.Time)) error {
	jobs, err := q.OfKey(ctx, key)
	if err != nil || len(jobs) == 0 {
		return err
	}
	now, err := q.Store.Now(ctx)
	for _, job := range jobs {
		q.saveIfNew(ctx, job)
		visit(job, now)
	}
	return err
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
func (q Queue) explainWorkers(ctx context.Context, listed []Listed) {
	workers, err := q.workers(ctx)
	if err != nil {
		return
	}
	running := sync.OnceValue(func() []*Job { return q.running(ctx) })
	var stranded error
	for i, job := range listed {
		switch {
		case job.State() != Pending:
		case len(workers.able(job.Job)) == 0:
			stranded = workers.whyNone()
			listed[i].Stranded = stranded
		case job.IsReady(job.Now) && job.Behind == 0 && job.Waiting == nil:
			listed[i].FullPool = workers.fullPool(job.Job, running())
		}
	}
	if stranded != nil {
		q.Warn(fmt.Errorf("jobs are pending, but %w", stranded))
	}
}

// running finds the jobs that fill the pools. Jobs start in order, so they are nearly always among the first that are due.
func (q Queue) running(ctx context.Context) []*Job {
	entries, _, _ := q.Store.Due(ctx)
	jobs := make([]*Job, min(len(entries), 2*WidePoolSize))
	q.Overlap(len(jobs), func(i int) { jobs[i], _ = q.Get(ctx, entries[i].Job) })
	return slices.DeleteFunc(jobs, func(job *Job) bool { return job == nil || job.State() != Running })
}

// fullPool is the room that the workers have for a job, if running jobs take all of it, and otherwise zero.
func (l *workerList) fullPool(job *Job, running []*Job) (size int) {
	able, used := l.able(job), 0
	for _, worker := range able {
		size += worker.PoolSizeFor(job)
	}
	for _, other := range running {
		if slices.ContainsFunc(able, func(worker WorkerProfile) bool { return worker.CanRun(other) }) {
			used++
		}
	}
	if used < size {
		return 0
	}
	return size
}

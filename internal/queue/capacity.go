package queue

import (
	"context"
	"math"
	"slices"
	"sync"

	"guard/internal/rules"
	"guard/internal/state"
)

// DefaultPoolSize is how many jobs a worker runs at once, unless told otherwise.
const DefaultPoolSize = 4

// UnlimitedPool is the Workers of a job that passes a full pool.
const UnlimitedPool = math.MaxInt32

// Capacity is the room for one job, in the pools of the workers that could run it.
type Capacity struct {
	// Size is zero if there is no such worker, or one does not tell its size.
	Size, Used int
	// ByHand is set if a job's --workers changes nothing, as all those workers were started by hand.
	ByHand bool
	// OtherIsolation is set if one of those has other namespaces, another root or other no_new_privs than the job's caller.
	OtherIsolation bool
}

// IsFull reports whether the job would have to wait for another's end.
func (c Capacity) IsFull() bool { return c.Size > 0 && c.Used >= c.Size }

func (l *workerList) capacityFor(job *Job, running []*Job) Capacity {
	able := l.able(job)
	c := Capacity{ByHand: len(able) > 0}
	for _, worker := range able {
		c.Size, c.ByHand = c.Size+worker.PoolSizeFor(job), c.ByHand && !worker.Background
		c.OtherIsolation = c.OtherIsolation || !worker.Context.sharesIsolation(job.Context)
	}
	for _, other := range running {
		if slices.ContainsFunc(able, func(worker WorkerProfile) bool { return worker.CanRun(other) }) {
			c.Used++
		}
	}
	return c
}

// searchMargin is how many due jobs, beyond the size of the pools, a scheduler looks at to find the running ones.
// Those are nearly always the first.
const searchMargin = 32

// CapacityFor counts the jobs that run, or are about to, ahead of one that was just stored. It is zero on a fault.
func (q Queue) CapacityFor(ctx context.Context, job *Job) Capacity {
	workers, _ := q.workers(ctx)
	c := workers.capacityFor(job, nil)
	if c.Size == 0 || c.Size >= UnlimitedPool {
		return c
	}
	entries, _, _ := q.Store.Due(ctx)
	entries = slices.DeleteFunc(entries, func(entry state.DueJob) bool { return entry.Job == job.Spec.ID })
	if len(entries) < c.Size {
		return c
	}
	entries = entries[:min(len(entries), c.Size+searchMargin)]
	jobs := make([]*Job, len(entries))
	q.Overlap(len(jobs), func(i int) { jobs[i], _ = q.Get(ctx, entries[i].Job) })
	seen := map[string]bool{}
	jobs = slices.DeleteFunc(jobs, func(other *Job) bool {
		if other == nil || other.State.Ended() {
			return true
		}
		isBehind := seen[other.Spec.KeyQueue()]
		seen[other.Spec.KeyQueue()] = true
		return isBehind && other.State == Pending
	})
	q.Overlap(len(jobs), func(i int) {
		if jobs[i].State == Pending && !q.isAboutToStart(ctx, jobs[i]) {
			jobs[i] = nil
		}
	})
	return workers.capacityFor(job, slices.DeleteFunc(jobs, func(other *Job) bool { return other == nil }))
}

func (q Queue) isAboutToStart(ctx context.Context, job *Job) bool {
	verdict, err := q.Keys().Preview(ctx, job.Spec.Request())
	return err == nil && (verdict.Allowed() || slices.ContainsFunc(verdict.Blockers, func(holder rules.Holder) bool { return holder.Job == job.Spec.ID }))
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

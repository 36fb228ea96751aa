package worker

import (
	"context"
	"errors"

	"guard/internal/queue"
	"guard/internal/state"
)

func (d *dispatcher) hasTasks() bool {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return len(d.tasks) > 0
}

// isIdle reports whether a worker with no task may leave, when the due index has entries that it skipped, or ones yet to come.
func (d *dispatcher) isIdle(ctx context.Context, hasSkipped, hasAhead bool) (bool, error) {
	if hasAhead && !hasSkipped {
		// A crash can leave an entry with no job, and a worker must not stay for years on its account.
		next, err := d.Queue.Store.Any(ctx)
		if err != nil || next.Job == "" {
			return err == nil, err
		}
		job, err := d.Queue.Get(ctx, next.Job)
		if isStale(next, job, err) {
			return false, d.takeAll(ctx, d.reconcile([]state.DueJob{next}))
		} else if err != nil || d.profile.CanRun(job) {
			return false, nil
		}
		d.sharesQueue.Store(true)
	}
	if !d.sharesQueue.Load() || !hasSkipped && !hasAhead {
		return !hasAhead, nil
	}
	found, err := d.findOwnJob(ctx)
	return !found, err
}

// findOwnJob looks among other contexts' jobs for a pending one that this worker could run, now or after them.
// Without that, workers would pile up where each caller has new namespaces. The search is made again only when its find has gone.
func (d *dispatcher) findOwnJob(ctx context.Context) (bool, error) {
	isOwn := func(job *queue.Job) bool { return job.State() == queue.Pending && d.profile.CanRun(job) }
	if job, err := d.Queue.Get(ctx, d.staysFor); err == nil && isOwn(job) {
		return true, nil
	}
	job, err := d.Queue.Find(ctx, isOwn)
	if job != nil {
		d.staysFor = job.Spec.ID
	}
	return job != nil, err
}

// isStale tells from the reading of a job that there is nothing to start for its entry.
func isStale(entry state.DueJob, job *queue.Job, err error) bool {
	if err != nil {
		return errors.Is(err, queue.ErrNoJob) || errors.Is(err, state.ErrDamaged)
	}
	return job.Ended() && !job.OwesHooks || !job.EntryTime().Equal(entry.Due)
}

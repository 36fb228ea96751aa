package queue

import (
	"context"
	"sync"
	"time"

	"guard/internal/keys"
	"guard/internal/pid"
	"guard/internal/proc"
	"guard/internal/rules"
)

// remindEvery is how often a runner is told of a cancel, as it may die or be stopped before it acts.
const remindEvery = time.Second

// Cancel withdraws or stops some work, and returns when all of it has ended. It returns each piece as it ended, with its error.
// Pending jobs go first, or stopping a run would let the next job on its key start.
func (q Queue) Cancel(ctx context.Context, all []Work) (ended []Work, errs []error) {
	ended, errs = make([]Work, len(all)), make([]error, len(all))
	isPending := func(work Work) bool { return work.Job != nil && work.Job.State == Pending }
	for i, work := range all {
		if isPending(work) {
			ended[i], errs[i] = q.cancel(ctx, work)
		}
	}
	q.WakeWorkers(ctx)
	var stopping sync.WaitGroup
	for i, work := range all {
		if !isPending(work) {
			stopping.Go(func() { ended[i], errs[i] = q.cancel(ctx, work) })
		}
	}
	stopping.Wait()
	return ended, errs
}

// WasCancelled reports whether ended work ended by a cancel.
func (w Work) WasCancelled() bool {
	if w.Job != nil {
		return w.Job.State == Cancelled
	}
	return w.Run == nil || w.Run.Reason == rules.ReasonCancelled
}

func (q Queue) cancel(ctx context.Context, work Work) (Work, error) {
	if work.Job != nil {
		job, err := q.cancelJob(ctx, work.Job.Spec.ID)
		return Work{Job: job}, err
	}
	if work.Run.Holder != nil {
		if err := q.Keys().Cancel(ctx, work.Run.Key, work.Run.Holder.ID); err != nil {
			return Work{}, err
		}
	}
	ended, err := q.Await(ctx, work)
	return ended, ignore(err, ErrResultLost)
}

// cancelJob withdraws a pending job, or stops a running one and waits for its end.
func (q Queue) cancelJob(ctx context.Context, id string) (job *Job, err error) {
	mark := func(ctx context.Context) (err error) {
		job, err = q.update(ctx, id, func(job *Job, now time.Time) bool {
			if job.State.Ended() || job.Cancelling {
				return false
			}
			// Without its environment, the record is small enough to be written on a full disk.
			job.Cancelling, job.Context = true, nil
			job.eraseSecrets()
			if job.State == Pending {
				job.end(Cancelled, "", now)
			}
			return true
		})
		return err
	}
	for {
		if err := keys.Unblocking(ctx, q.Store, mark); err != nil || job.State.Ended() {
			return job, err
		}
		if err := q.stop(ctx, job); err != nil {
			return nil, err
		}
	}
}

// stop tells a job's runner of the cancel, or does a dead runner's part, and then waits a while for the end.
func (q Queue) stop(ctx context.Context, job *Job) error {
	ref := jobRef(job.Spec.ID)
	keys.Continue(job.Run.Guard)
	if err := q.Store.Wake(ctx, ref, job.Run.ID); err != nil {
		return err
	}
	if job.Run.Guard.Liveness() == pid.Dead {
		snapshot, err := q.Store.Read(ctx, ref)
		if err != nil {
			return err
		}
		for _, run := range snapshot.Holders() {
			proc.StopOrphan(ctx, run.Command, proc.Limits{Signal: job.Spec.Call.Signal, KillAfter: job.Spec.Call.KillAfter, Mark: run.ID}, IsServing)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, remindEvery)
	defer cancel()
	q.Watch(ctx, job)
	return nil
}

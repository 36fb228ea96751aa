package queue

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"guard/internal/keys"
	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
)

func cancelled() rules.Result {
	return rules.Result{Outcome: rules.Cancelled, Reason: rules.ReasonCancelled}
}

// Withdraw cancels the jobs among some work that have not started, and returns the work as it then stands, each piece with its error.
// It comes before Stop, or stopping a run would let the next job on its key start.
func (q Queue) Withdraw(ctx context.Context, all []Work) (_ []Work, errs []error) {
	var ids []string
	var positions []int
	for i, work := range all {
		if work.job != nil && work.job.State() != Running {
			ids, positions = append(ids, work.Job), append(positions, i)
		}
	}
	all, errs = slices.Clone(all), make([]error, len(all))
	if len(ids) == 0 {
		return all, errs
	}
	jobs, jobErrs := q.withdraw(ctx, ids, cancelled(), "")
	for i, position := range positions {
		if errs[position] = ignore(jobErrs[i], ErrNoJob); jobs[i] != nil {
			all[position] = jobs[i].asWork()
		}
	}
	// The jobs are cancelled, whatever becomes of this. What is left of it falls to a worker.
	_ = q.settle(ctx, jobs...)
	q.WakeWorkers(ctx)
	return all, errs
}

// withdraw ends those of some jobs that are pending. A cancel also takes their hooks from those that have failed without starting.
func (q Queue) withdraw(ctx context.Context, ids []string, result rules.Result, replacedBy string) ([]*Job, []error) {
	jobs, errs := make([]*Job, len(ids)), make([]error, len(ids))
	q.Overlap(len(ids), func(i int) {
		errs[i] = keys.Unblocking(ctx, q.Store, func(ctx context.Context) error {
			job, err := q.edit(ctx, ids[i], func(job *Job, now time.Time) bool {
				switch {
				case job.State() == Pending:
					job.endOutsideKey(result, now)
					job.ReplacedBy = replacedBy
				case job.OwesHooks && result.Reason == rules.ReasonCancelled:
					job.eraseSecrets()
				default:
					return false
				}
				return true
			})
			if err == nil {
				jobs[i] = job
			}
			return err
		})
	})
	return jobs, errs
}

// lookAgainAfter is how long a cancel waits for a job to end before it looks again: its runner may have put it back.
const lookAgainAfter = time.Second

// Stop cancels runs, and returns when all have ended. It returns each piece of work as it ended, with its error.
func (q Queue) Stop(ctx context.Context, all []Work) (ended []Work, errs []error) {
	ended, errs = slices.Clone(all), make([]error, len(all))
	var stopping sync.WaitGroup
	for i, work := range all {
		// A job that is still pending could not be withdrawn, which its caller has been told.
		if work.Holder != nil {
			stopping.Go(func() { ended[i], errs[i] = q.stop(ctx, work) })
		}
	}
	stopping.Wait()
	return ended, errs
}

func (q Queue) stop(ctx context.Context, work Work) (Work, error) {
	for {
		if work.Holder != nil {
			if err := q.Keys().Cancel(ctx, work.Key, work.Holder.ID); err != nil {
				return work, err
			}
		}
		if work.job == nil {
			ended, err := q.Await(ctx, work)
			return ended, ignore(err, ErrResultLost)
		}
		keys.Continue(work.job.Run.Guard)
		waiting, cancel := context.WithTimeout(ctx, lookAgainAfter)
		ended, err := q.Await(waiting, work)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return ended, ignore(err, ErrResultLost)
		}
		jobs, errs := q.withdraw(ctx, []string{work.Job}, cancelled(), "")
		if errs[0] != nil {
			return work, errs[0]
		}
		work = jobs[0].asWork()
	}
}

// A barrier keeps a key's jobs from starting while guard cancel withdraws them one by one. It is a presence, so it ends with that process.
func barrierRef(key string) state.Ref { return state.Ref{Kind: state.Workers, Name: "cancel:" + key} }

// HoldBack puts up the barrier, if the key has jobs. Withdraw can do without it, as on a full disk, so a fault is passed over.
func (q Queue) HoldBack(ctx context.Context, key string) (release func()) {
	if ids, err := q.openIDs(ctx, key); err != nil || len(ids) < 2 {
		return func() {}
	}
	self := state.Occupant{ID: state.NewRunID(), Guard: pid.Self()}
	presence, err := state.UpdateOne(ctx, q.Store, barrierRef(key), func(state.Snapshot) (state.Change, error) {
		return state.Change{Data: fmt.Appendf(nil, `{"version":%d}`, state.Version), Keep: time.Minute, Enter: &self, Urgent: true}, nil
	})
	if err != nil {
		return func() {}
	}
	return func() {
		defer presence.Close()
		_, _ = state.UpdateOne(ctx, q.Store, barrierRef(key), func(snapshot state.Snapshot) (state.Change, error) {
			return state.Change{Leave: []string{self.ID}, Delete: len(snapshot.Holders()) <= 1, Urgent: true}, nil
		})
	}
}

func (q Queue) isHeldBack(ctx context.Context, job *Job) (bool, error) {
	for _, key := range job.Spec.Keys() {
		if barrier, err := q.Store.Read(ctx, barrierRef(key)); err != nil || barrier.Data != nil && len(barrier.Holders()) > 0 {
			return true, err
		}
	}
	return false, nil
}

// CheckOwnLine fails if a job that this user cannot withdraw stands in the key's line, as in a state directory that users share.
func (q Queue) CheckOwnLine(ctx context.Context, key string) error {
	status, _ := q.Keys().Status(ctx, key)
	for _, waiter := range status.Line {
		if waiter.Job != "" && waiter.User != os.Getuid() && !q.Store.Traits().ManyHosts {
			return fmt.Errorf("job %s still waits for key %q, and only its own user, with uid %d, can cancel it", waiter.Job, key, waiter.User)
		}
	}
	return nil
}

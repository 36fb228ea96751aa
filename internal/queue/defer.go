package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"guard/internal/guard"
	"guard/internal/proc"
	"guard/internal/rules"
)

// RunOrDefer is guard.Run, except that a refused call becomes a job, which it returns.
func (q Queue) RunOrDefer(ctx context.Context, call *guard.Call, replace bool) (guard.Ending, *Job, error) {
	// A call that could not be deferred fails each time, and not only on the day that it is refused.
	if err := q.checkSent(call.Spec); err != nil {
		return guard.Ending{}, nil, err
	}
	began := time.Now()
	slot, outcome := call.Acquire(ctx)
	// Jobs go where the call was judged, which may be the fallback store. A lock file can refuse
	// even an unguarded call, whose job must then be stored in the real one or not at all.
	if traits := call.Store.Traits(); !traits.ManyHosts && (slot != nil || !traits.Unguarded) {
		q.Store, q.Secret = call.Store, ""
	}
	if outcome.Outcome == rules.Rejected && !outcome.Refusal.IsFinal() {
		spec := JobSpec{Call: call.Spec, Env: call.Spec.Sent, Deferred: true, CreatedAt: outcome.Refusal.StoreTime(began), DueAt: outcome.Refusal.NotBefore}
		spec.Call.Wait, spec.Call.Jitter = 0, 0
		var job *Job
		err := call.Interruptibly(ctx, func(ctx context.Context) (err error) {
			job, _, err = q.Submit(ctx, Submission{Spec: spec, Input: call.Input, Replace: replace})
			return err
		})
		return outcome, job, err
	}
	if slot != nil {
		err := call.Interruptibly(ctx, func(ctx context.Context) error {
			allowed := &Job{Spec: JobSpec{ID: slot.Holder().ID, Call: call.Spec, Deferred: true, CreatedAt: slot.Verdict.StoreTime(began)}, Replaces: replace}
			return q.dropDeferred(ctx, allowed, call.JobIdentity)
		})
		if _, interrupted := errors.AsType[proc.Interrupted](err); interrupted {
			return call.Finish(slot, guard.Ending{}), nil, err
		} else if err != nil {
			q.Warn(fmt.Errorf("an earlier deferred run may still follow this one: %w", err))
		}
		outcome = call.Execute(ctx, slot)
	}
	return call.Finish(slot, outcome), nil, nil
}

func (q Queue) checkSent(call guard.Spec) error {
	if q.Store.Traits().ManyHosts {
		return call.CheckSent()
	}
	return nil
}

package inspect

import (
	"context"
	"slices"

	"guard/internal/queue"
	"guard/internal/rules"
)

// Cancel withdraws the pending jobs of some targets, then stops their runs, and returns when all have ended.
// It returns the work that was named by its id and ended in another way, and every fault that it met. For a key with nothing to
// cancel, ranLast has the job that ran last: whoever calls off a rollback must hear that it has already happened.
func (t Targets) Cancel(ctx context.Context, targets []Target, scope queue.Scope) (tooLate, ranLast []queue.Work, errs []error) {
	var all []queue.Work
	var releases []func()
	byID := map[string]bool{}
	for _, target := range targets {
		if target.Work != nil {
			byID[target.Work.ID] = true
		} else if scope != queue.OnlyRuns {
			releases = append(releases, t.Queue.HoldBack(ctx, target.Key))
			errs = append(errs, t.Queue.CheckOwnLine(ctx, target.Key))
		}
		found, err := t.WorkOf(ctx, target, scope)
		if len(found) == 0 && err == nil && scope != queue.OnlyRuns {
			if last, err := t.Queue.Latest(ctx, target.Key, false, false); err == nil && last.Job != "" && last.Outcome.HasRun() && !last.WasStopped() {
				ranLast = append(ranLast, last)
			}
		}
		// A hook may withdraw its key's other jobs, but would wait in vain for its own run to end.
		all, errs = append(all, slices.DeleteFunc(found, queue.Work.HasCallerAsHook)...), append(errs, err)
	}
	all, withdrawErrs := t.Queue.Withdraw(ctx, all)
	for _, release := range releases {
		release()
	}
	all, stopErrs := t.Queue.Stop(ctx, all)
	for _, work := range all {
		if byID[work.ID] && work.Outcome != "" && (queue.StateOf(work.Result) != queue.Cancelled || work.Reason == rules.ReasonReplaced) {
			tooLate = append(tooLate, work)
		}
	}
	return tooLate, ranLast, slices.Concat(errs, withdrawErrs, stopErrs)
}

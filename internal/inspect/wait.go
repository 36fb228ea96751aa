package inspect

import (
	"cmp"
	"context"
	"errors"
	"time"

	"guard/internal/queue"
	"guard/internal/rules"
)

// Observer hears how a wait is getting on.
type Observer interface {
	Awaits(work queue.Work, ended, all int)
	// Ended is told whether the work was the only one, and was named by its id.
	Ended(work queue.Work, isAlone bool)
}

// awaited is some work, and whether its own id named it.
type awaited struct {
	queue.Work
	byID bool
}

// Wait blocks until the work of some targets has ended, and returns the first status that is not 0.
// If ctx ends first, it returns the work that is left.
func (t Targets) Wait(ctx context.Context, targets []Target, scope queue.Scope, observer Observer) (status int, left []queue.Work, err error) {
	var all []awaited
	seen := map[string]bool{}
	add := func(work queue.Work, byID bool) {
		// A guarded script may well wait for all the others.
		if !seen[work.ID] && !work.EnclosesCaller() {
			seen[work.ID], all = true, append(all, awaited{work, byID})
		}
	}
	// A wrong target is reported before any wait.
	for _, target := range targets {
		found, err := t.WorkOf(ctx, target, scope)
		if err != nil {
			return 0, nil, err
		}
		for _, work := range found {
			add(work, target.Work != nil)
		}
	}
	var reported []queue.Work
	for i := 0; i < len(all); i++ {
		observer.Awaits(all[i].Work, i, len(all))
		ended, err := t.Queue.Await(ctx, all[i].Work)
		switch {
		case errors.Is(err, queue.ErrResultLost):
			t.Queue.Warn(err)
			status = cmp.Or(status, rules.StatusFault)
		case err != nil:
			return 0, t.stillOpen(ctx, all[i:]), err
		default:
			if successor, found := t.Queue.Successor(ctx, ended); found && !all[i].byID {
				add(successor, false)
				continue
			}
			observer.Ended(ended, len(all) == 1 && all[i].byID)
			status, reported = cmp.Or(status, ended.Status()), append(reported, ended)
		}
	}
	// A wait that gives up has reported nothing in its status, so the failures are marked only now.
	t.Queue.Overlap(len(reported), func(i int) { t.Queue.MarkReported(ctx, reported[i]) })
	return status, nil, nil
}

// stillOpen leaves out the work that has ended, as far as a quick look can tell.
func (t Targets) stillOpen(ctx context.Context, all []awaited) (left []queue.Work) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 500*time.Millisecond)
	defer cancel()
	for _, work := range all {
		if ctx.Err() != nil || !t.Queue.HasEnded(ctx, work.Work) {
			left = append(left, work.Work)
		}
	}
	return left
}

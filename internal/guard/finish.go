package guard

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"syscall"
	"time"

	"guard/internal/keys"
	"guard/internal/rules"
)

// Finish is the last step, for a call with a slot or without one.
func (c *Call) Finish(slot *keys.Slot, ending Ending) Ending {
	defer c.held.Close()
	if ending.Outcome == NoRun {
		c.giveBack(slot)
	} else {
		ending = c.conclude(slot, ending)
	}
	c.Progress.Ended(c.Spec.Key, ending)
	return ending.withLateSignal(c.pingEnd(ending))
}

// giveBack frees a slot that was not used.
func (c *Call) giveBack(slot *keys.Slot) {
	if slot != nil {
		c.withGrace(func(ctx context.Context) {
			c.closeLog(ctx)
			slot.Release(ctx)
		})
	}
}

// conclude records the result, runs the hook, frees the slot and sends the alerts.
// The result goes first, so that a crash during the hook cannot turn a success into a failure.
func (c *Call) conclude(slot *keys.Slot, ending Ending) Ending {
	hook := c.hookFor(ending.Outcome)
	hookHoldsSlot := len(hook.scripts) > 0 && slot != nil && ending.Reason != rules.ReasonLost
	var failures keys.Failures
	interrupt := c.withGrace(func(ctx context.Context) {
		failures = c.record(ctx, slot, ending, hookHoldsSlot)
	})
	ending.Unrecorded = slot != nil && failures.Uncounted != nil
	interrupt = c.showHeld(ending, interrupt, hookPatience)
	if len(hook.scripts) > 0 {
		signal, err := c.runHook(hook, slot, ending, failures)
		if interrupt = cmp.Or(signal, interrupt); err != nil && ending.Outcome == rules.Succeeded {
			ending.Reason, ending.Detail = rules.ReasonHook, err.Error()
			slot.FailHook(ending.Detail)
		}
	}
	if hookHoldsSlot {
		interrupt = cmp.Or(interrupt, c.withGrace(func(ctx context.Context) { failures = slot.Release(ctx) }))
		ending.Unrecorded = ending.Unrecorded && failures.Uncounted != nil
	}
	if interrupt == 0 {
		interrupt = c.alert(ending, failures)
	}
	return ending.withLateSignal(c.showHeld(ending, interrupt, 0))
}

// pingEnd tells the monitor, and returns the signal that cut that short, if any. It hears only of successes and failures.
func (c *Call) pingEnd(ending Ending) syscall.Signal {
	if c.monitor == nil || slices.Contains([]rules.Outcome{NoRun, rules.Rejected, rules.Superseded, rules.Skipped}, ending.Outcome) {
		return 0
	}
	return c.withGrace(func(ctx context.Context) {
		if ending.signalled {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, interruptGrace, errors.New("guard was told to end before an answer came"))
			defer cancel()
		}
		status := ending.Result.Status()
		if ending.Reason == rules.ReasonHook {
			// The monitor must agree with the key, which is failing.
			status = rules.StatusFault
		}
		if err := c.monitor.End(ctx, status); err != nil {
			c.Progress.Warn(err)
		}
	})
}

// record stores the log and the result, and returns the key's failures in a row.
func (c *Call) record(ctx context.Context, slot *keys.Slot, ending Ending, keepSlot bool) keys.Failures {
	// The log goes first, so that it is there for whoever learns of the result.
	result, kept := ending.Recorded(), c.closeLog(ctx)
	if slot != nil {
		slot.Kept, c.summary.Row.FinishedAt = kept, slot.Verdict.StoreTime(time.Now())
	}
	switch {
	case keepSlot:
		return slot.Record(ctx, result)
	case slot != nil:
		return slot.Finish(ctx, result)
	case ending.Outcome == rules.Expired || ending.Reason == rules.ReasonNotStarted || ending.Reason == rules.ReasonPrerequisite:
		return c.keys().RecordFailedStart(ctx, c.Request, result)
	case ending.Outcome == rules.Rejected || ending.Outcome == rules.Skipped:
		// Acquire has recorded it.
		return keys.Failures{Before: ending.Refusal.Record.Failures, After: ending.Refusal.Record.Failures, OwesAlert: ending.Refusal.OwesAlert}
	}
	// The store has failed.
	return keys.Failures{Uncounted: ending.Err}
}

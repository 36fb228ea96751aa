package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"guard/internal/keys"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/timespec"
)

// Acquire is the first step. It returns a slot, or else the ending of a call that gets none.
func (c *Call) Acquire(ctx context.Context) (*keys.Slot, Ending) {
	if c.lookupErr != nil {
		return nil, NotStarted(c.lookupErr)
	}
	if c.Spec.Timeout > 0 || c.Store.Traits().Leases {
		// If threads are short, Go gives up here, before anything is spent.
		proc.ReserveThreads(c.mostRelays())
	}
	var slot *keys.Slot
	var ending Ending
	err := c.Interruptibly(ctx, func(ctx context.Context) error {
		defer c.Progress.Waited()
		slot, ending = c.acquire(ctx)
		return nil
	})
	if err != nil && slot != nil {
		// The signal came just as the call was admitted.
		c.giveBack(slot)
	}
	if err != nil {
		return nil, Ending{}.cutShort(err)
	}
	if slot != nil {
		c.summary = summaryOf(slot.Holder())
	}
	return slot, ending
}

func (c *Call) acquire(ctx context.Context) (*keys.Slot, Ending) {
	if err := c.keepStdin(ctx); err != nil {
		return nil, NotStarted(err)
	}
	c.identify()
	if c.Spec.Jitter > 0 {
		jitter := rand.N(c.Spec.Jitter)
		c.Progress.Step("sleeping " + timespec.Roughly(jitter) + " of jitter")
		keys.Sleep(ctx, jitter)
	}
	if c.Request.Join {
		return c.acquireOrJoin(ctx)
	}
	return c.slotOrEnding(c.ask(ctx, c.Request.Join, c.Request.MaxWait))
}

// ask asks the key for a slot.
func (c *Call) ask(ctx context.Context, join bool, maxWait time.Duration) (*keys.Slot, keys.Verdict, error) {
	for {
		request := c.Request
		request.Join, request.MaxWait = join, maxWait
		if slot, verdict, err := c.keys().Acquire(ctx, request); !c.adapt(verdict, err) {
			return slot, verdict, err
		}
	}
}

// adapt changes the call's store or keys if the answer calls for that, and reports whether it should ask again.
func (c *Call) adapt(verdict keys.Verdict, err error) bool {
	switch {
	case c.Fallback != nil && errors.Is(err, state.ErrUnavailable) && !errors.Is(err, state.ErrUnconfirmed):
		c.Progress.Warn(fmt.Errorf("%w; %s", err, c.FallbackNote))
		c.Store, c.Fallback = c.Fallback, nil
	case c.Spec.linkKey != "" && errors.Is(err, state.ErrApart):
		c.Spec.linkKey, c.Request.AndKeys = "", c.Spec.AndKeys
	case err == nil && verdict.IsOtherCommand:
		c.Spec.Key += c.Spec.Derived.Command
		c.Request.Key, c.Request.Holder.ID = c.Spec.Key, keys.NewRunID(c.Spec.Key)
		c.monitor, _ = c.Spec.newMonitor()
	default:
		return false
	}
	return true
}

// slotOrEnding turns the key's answer into that of Acquire.
func (c *Call) slotOrEnding(slot *keys.Slot, verdict keys.Verdict, err error) (*keys.Slot, Ending) {
	if slot == nil {
		return nil, c.notAdmitted(verdict, err)
	}
	c.Progress.Step(fmt.Sprintf("key %q is allowed", c.Spec.Key))
	return slot, Ending{}
}

// Preview tells what Acquire would do at once, and changes nothing. Unless the call would end there, it says what would follow.
func (c *Call) Preview(ctx context.Context) (plan string, ending Ending) {
	if c.lookupErr != nil {
		return "", NotStarted(c.lookupErr)
	}
	var verdict keys.Verdict
	err := c.Interruptibly(ctx, func(ctx context.Context) (err error) {
		if c.Spec.Join {
			// A dry run reads no input, and so takes any that it is given for unlike the run's.
			c.Request.Holder.Call = c.Spec.Identity(c.program, c.inputDigest())
		}
		for {
			if verdict, err = c.keys().Preview(ctx, c.Request); !c.adapt(verdict, err) {
				return err
			}
		}
	})
	switch {
	case err == nil && verdict.Supersedes:
		return "is busy, and would stop the run under way to run " + c.program.Path, Ending{}
	case err == nil && verdict.Allowed():
		return "is allowed, and would run " + c.program.Path, Ending{}
	case err == nil && verdict.CanBeJoined():
		return "would join the run that refuses it", Ending{}
	}
	return "", c.notAdmitted(verdict, err)
}

func (c *Call) notAdmitted(verdict keys.Verdict, err error) Ending {
	switch {
	case errors.Is(err, keys.ErrLockFile):
		return NotStarted(err)
	case err != nil:
		return Ending{}.cutShort(err)
	case verdict.IsDoubtful() && (!c.Request.WillAskAgain || verdict.Skipped != ""):
		reason := cmp.Or(verdict.Skipped, verdict.Reason)
		return Ending{}.cutShort(FromElsewhere(c.Spec.Key, fmt.Sprintf("would be refused (%s) because of %s", reason, verdict.Elsewhere)))
	case verdict.Skipped != "":
		return Ending{Result: rules.Result{Outcome: rules.Skipped, Reason: verdict.Skipped}, Refusal: verdict}
	}
	return Ending{Result: rules.Result{Reason: verdict.Reason}, Refusal: verdict}.as(rules.Rejected, c.Spec.RejectExit)
}

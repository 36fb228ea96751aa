package guard

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"

	"guard/internal/keys"
	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/timespec"
)

// Acquire is the first step. It returns a slot, or else the outcome of a call that gets none.
func (c *Call) Acquire(ctx context.Context) (*keys.Slot, Outcome) {
	if c.lookupErr != nil {
		return nil, NotStarted(c.lookupErr)
	}
	var slot *keys.Slot
	var verdict keys.Verdict
	err := c.interruptibly(ctx, func(ctx context.Context) (err error) {
		defer c.Progress.Waited()
		if c.Spec.Jitter > 0 {
			jitter := rand.N(c.Spec.Jitter)
			c.Progress.Step("sleeping " + timespec.Roughly(jitter) + " of jitter")
			keys.Sleep(ctx, jitter)
		}
		slot, verdict, err = c.keys().Acquire(ctx, c.Request)
		if c.fallBack(err) {
			slot, verdict, err = c.keys().Acquire(ctx, c.Request)
		}
		return err
	})
	if err == nil && slot != nil {
		c.Progress.Step(fmt.Sprintf("key %q is allowed", c.Spec.Key))
		return slot, Outcome{}
	}
	if slot != nil {
		// The signal came just as the call was admitted.
		c.withGrace(slot.Release)
	}
	return nil, c.notAdmitted(verdict, err)
}

// Preview tells what Acquire would do at once, and changes nothing. It returns the program if that would run.
func (c *Call) Preview(ctx context.Context) (program string, outcome Outcome) {
	if c.lookupErr != nil {
		return "", NotStarted(c.lookupErr)
	}
	verdict, err := c.keys().Preview(ctx, c.Request)
	if c.fallBack(err) {
		verdict, err = c.keys().Preview(ctx, c.Request)
	}
	if err != nil || !verdict.Allowed() {
		return "", c.notAdmitted(verdict, err)
	}
	return c.program.Path, Outcome{}
}

// fallBack changes to the fallback store if err calls for that, and reports whether it did.
func (c *Call) fallBack(err error) bool {
	if c.Fallback == nil || !errors.Is(err, state.ErrUnavailable) {
		return false
	}
	c.Progress.Warn(fmt.Errorf("%w; %s", err, c.FallbackNote))
	c.Store, c.Fallback = c.Fallback, nil
	return true
}

func (c *Call) notAdmitted(verdict keys.Verdict, err error) Outcome {
	switch {
	case errors.Is(err, keys.ErrLockFile):
		return NotStarted(err)
	case err != nil:
		return Outcome{}.cutShort(err)
	}
	return Outcome{Kind: rules.Rejected, Status: c.Spec.RejectExit, Refusal: verdict}
}

// insideOf returns a test of whether this process is part of a run. Besides the run's
// mark in the environment it looks up the process tree, since sudo and env -i drop the mark.
func insideOf(environ []string) func(rules.Holder) bool {
	above := sync.OnceValue(ancestors)
	return func(holder rules.Holder) bool {
		return slices.Contains(enclosingRuns(environ), holder.ID) ||
			slices.Contains(above(), holder.Guard.PID) && holder.Guard.Liveness() == pid.Alive
	}
}

// ancestors lists the pids above this process.
func ancestors() (pids []int) {
	for next := os.Getppid(); next > 0; {
		pids = append(pids, next)
		process, err := pid.Lookup(next)
		if err != nil {
			break
		}
		next = process.Parent
	}
	return pids
}

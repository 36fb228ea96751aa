package guard

import (
	"cmp"
	"context"
	"errors"
	"io"
	"syscall"
	"time"

	"guard/internal/keys"
	"guard/internal/proc"
	"guard/internal/rules"
)

// Finish is the last step, for a call with a slot or without one.
// The result goes first, so that a crash during the hook cannot turn a success into a failure.
func (c *Call) Finish(slot *keys.Slot, outcome Outcome) Outcome {
	defer c.held.Close()
	if outcome.Kind == "" {
		if slot != nil {
			c.withGrace(slot.Release)
		}
		return outcome
	}
	hook := c.hookFor(outcome.Kind)
	hookHoldsSlot := hook.script != "" && slot != nil && outcome.Reason != keys.ReasonLost
	var failures int
	interrupt := c.withGrace(func(ctx context.Context) {
		failures = c.record(ctx, slot, outcome, hookHoldsSlot)
		if c.held != nil && outcome.Kind != rules.Succeeded {
			c.showHeld(ctx)
		}
	})
	if hook.script != "" {
		interrupt = cmp.Or(c.runHook(hook, slot, outcome, failures), interrupt)
	}
	if hookHoldsSlot {
		interrupt = cmp.Or(interrupt, c.withGrace(slot.Release))
	}
	outcome.Signal = cmp.Or(interrupt, outcome.Signal)
	c.Progress.Ended(c.Spec.Key, outcome)
	return outcome
}

// record returns the key's failures in a row.
func (c *Call) record(ctx context.Context, slot *keys.Slot, outcome Outcome, keepSlot bool) (failures int) {
	switch {
	case keepSlot:
		return slot.Record(ctx, outcome.result())
	case slot != nil:
		return slot.Finish(ctx, outcome.result())
	case outcome.Reason == keys.ReasonNotStarted:
		return c.keys().RecordFailedStart(ctx, c.Request, outcome.result())
	case outcome.Kind == rules.Rejected:
		// Acquire has recorded it.
		return outcome.Refusal.Record.Failures
	}
	// The store has failed.
	return 0
}

// showHeld gives up when ctx ends, since there may be a gigabyte, or a reader that has stalled.
func (c *Call) showHeld(ctx context.Context) {
	shown := make(chan error, 1)
	go func() { shown <- c.held.Show(cmp.Or(c.Output, io.Writer(proc.Stdout))) }()
	select {
	case err := <-shown:
		if err != nil {
			c.Progress.Warn(err)
		}
	case <-ctx.Done():
	}
}

// interruptGrace is how long guard goes on with a run's last duties after it was told to end.
const interruptGrace = 750 * time.Millisecond

// withGrace does work that an interrupt ends only after interruptGrace. It returns the signal if that happened.
func (c *Call) withGrace(work func(context.Context)) syscall.Signal {
	listening, stopListening := c.Signals.UntilInterrupt(context.Background())
	defer stopListening()
	ctx, giveUp := context.WithCancelCause(context.Background())
	defer giveUp(nil)
	stopGrace := context.AfterFunc(listening, func() {
		time.AfterFunc(interruptGrace, func() { giveUp(context.Cause(listening)) })
	})
	defer stopGrace()
	work(ctx)
	interrupted, _ := errors.AsType[proc.Interrupted](context.Cause(ctx))
	return interrupted.Signal
}

package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"guard/internal/proc"
	"guard/internal/rules"
)

// divertStaged sends to stderr the stdout of an attempt that is about to be retried.
func (c *Call) divertStaged(ctx context.Context, s *streams) error {
	if s.staged == nil {
		return nil
	}
	s.endStaging(false)
	return c.awaitWrite(ctx, c.stagedPatience(), func() error { return s.staged.Divert(proc.Stderr) })
}

// deliverStaged gives the caller the last attempt's stdout. A run whose stdout is cut short is no success.
func (c *Call) deliverStaged(ctx context.Context, s *streams, ending Ending) Ending {
	if s.staged == nil {
		return ending
	}
	if ending.signalled {
		var stop context.CancelCauseFunc
		ctx, stop = context.WithCancelCause(ctx)
		stop(proc.ErrStalled)
	}
	err := c.awaitWrite(ctx, c.stagedPatience(), s.staged.Deliver)
	s.endStaging(err == nil)
	switch readerLeft := errors.Is(err, syscall.EPIPE); {
	case err == nil, readerLeft && (c.Spec.Join || ending.Outcome != rules.Succeeded):
		return ending
	case readerLeft:
		// That is how the command would have ended, had it written to the pipe itself.
		ending.Signal = syscall.SIGPIPE
		return ending.as(rules.Failed, 128+int(syscall.SIGPIPE))
	}
	interrupted, _ := errors.AsType[proc.Interrupted](err)
	return ending.withLostOutput(err, true).withLateSignal(interrupted.Signal)
}

// stagedPatience is how long a reader gets for staged output: the command's own --timeout, unless a busy machine could use that up.
func (c *Call) stagedPatience() time.Duration {
	const least = 3 * time.Second
	if c.Spec.Timeout == 0 {
		return 0
	}
	return max(c.Spec.Timeout, least)
}

func (s *streams) endStaging(toStdout bool) {
	if s.handOver != nil {
		s.handOver(toStdout)
		s.handOver = nil
	}
}

// withLostOutput leaves the cause to be said once the key is free, since stderr may have stalled too.
func (e Ending) withLostOutput(cause error, fails bool) Ending {
	e.Err = fmt.Errorf("some of the command's output was lost: %w", cause)
	// guard itself may have closed the command's pipe.
	if fails && (e.Outcome == rules.Succeeded || e.Outcome == rules.Skipped || e.Code() == 128+int(syscall.SIGPIPE)) {
		e.Signal = 0
		return e.as(rules.Failed, rules.StatusFault)
	}
	return e
}

// hookPatience is how long a slow reader of held output can put off the hook and keep the key.
const hookPatience = time.Second

// showHeld shows a failure's held output, for as long as it takes if patience is zero. A later call waits for the rest.
// It does nothing after an interrupt, and returns that signal or else one that ends its own wait.
func (c *Call) showHeld(ending Ending, interrupt syscall.Signal, patience time.Duration) syscall.Signal {
	if c.held == nil || !ending.Outcome.IsFailure() || interrupt != 0 {
		return interrupt
	}
	err := c.awaitWrite(context.Background(), patience, c.copyHeld)
	interrupted, isSignal := errors.AsType[proc.Interrupted](err)
	if err != nil && patience == 0 && !isSignal && !errors.Is(err, syscall.EPIPE) {
		c.Progress.Warn(fmt.Errorf("cannot show the command's output: %w", err))
	}
	return interrupted.Signal
}

// awaitWrite waits for a write that a stalled reader may hold up, no longer than a limit that is not zero.
// After an interrupt, or the end of ctx, it waits for interruptGrace more.
func (c *Call) awaitWrite(ctx context.Context, limit time.Duration, write func() error) error {
	ctx, stopListening := c.Signals.UntilInterrupt(ctx)
	defer stopListening()
	waiting, giveUp := context.WithCancelCause(context.Background())
	defer giveUp(nil)
	defer context.AfterFunc(ctx, func() { time.AfterFunc(interruptGrace, func() { giveUp(context.Cause(ctx)) }) })()
	if limit > 0 {
		defer time.AfterFunc(limit, func() { giveUp(cmp.Or(context.Cause(ctx), proc.ErrStalled)) }).Stop()
	}
	return Abandonable(waiting, write)
}

package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"guard/internal/keys"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/timespec"
)

// Execute is the second step. It makes attempts until one succeeds, none is left, or ctx ends.
func (c *Call) Execute(ctx context.Context, slot *keys.Slot) (outcome Outcome) {
	// Keeping track of descendants can be noticed, so it is done only where a stop is to be expected.
	trackDescendants := c.Spec.Timeout > 0 || slot.IsLeased() || ctx.Done() != nil
	ctx, release := slot.Context(ctx)
	defer release()
	relays, err := c.openRelays(slot)
	if err != nil {
		return NotStarted(err)
	}
	setup := proc.Setup{
		Streams: [3]*os.File{c.Stdin}, Relays: relays, Inherit: slot.Descriptors(),
		Signals: c.Signals, Exempt: c.Exempt, Stoppable: trackDescendants,
	}
	retries := c.newRetries()
	for ctx.Err() == nil {
		began := time.Now()
		exit, err := c.attempt(ctx, slot, setup, outcome.Attempts+1)
		if _, cannotStart := errors.AsType[*proc.StartError](err); cannotStart {
			if failure := NotStarted(err); !failure.IsShortage() || !retries.areLeft() {
				return outcome.notRetried(failure)
			}
			c.Progress.Warn(err)
		} else if err != nil {
			return outcome.cutShort(err)
		} else {
			outcome = outcome.afterAttempt(exit, exit.At.Sub(began), c.Spec.SuccessExit)
			if exit.Cancelled || exit.Lost {
				break
			}
			c.Progress.Step(fmt.Sprintf("attempt %d: %s with status %d after %s",
				outcome.Attempts, outcome.Kind, outcome.Status, timespec.Elapsed(exit.At.Sub(began))))
			wasInterrupted := exit.Interrupt != 0 || exit.Signal == syscall.SIGINT
			if outcome.Kind == rules.Succeeded || wasInterrupted || !retries.cover(outcome) {
				return outcome
			}
		}
		if err := retries.await(ctx, slot, outcome.Attempts+1); err != nil {
			return outcome.cutShort(err)
		}
	}
	return outcome.cutShort(cmp.Or(slot.Lost(), context.Cause(ctx)))
}

func (c *Call) attempt(ctx context.Context, slot *keys.Slot, setup proc.Setup, number int) (proc.Exit, error) {
	setup.Env = c.commandEnv(number, slot, slot.Verdict)
	if slot.IsLeased() {
		setup.Tether = slot.Holder().ID
	}
	command, wait, err := c.start(c.program, setup)
	if err != nil {
		return proc.Exit{}, err
	}
	defer slot.Started(command)()
	c.Progress.Step(fmt.Sprintf("started %s as pid %d", c.program.Path, command.PID))
	exit := wait(ctx, proc.Limits{
		Timeout: c.Spec.Timeout, Signal: c.Spec.Signal, KillAfter: c.Spec.KillAfter, Lost: slot.KillBy(), Mark: slot.Holder().ID,
	})
	// A reader that has left wants no more.
	if exit.OutputErr != nil && !errors.Is(exit.OutputErr, syscall.EPIPE) {
		c.Progress.Warn(fmt.Errorf("some of the command's output was lost: %w", exit.OutputErr))
	}
	return exit, nil
}

// notRetried is the outcome when an attempt cannot be started: that failure if it was the first, else the last result.
func (o Outcome) notRetried(failure Outcome) Outcome {
	if o.Attempts == 0 {
		return failure
	}
	return o.cutShort(failure.Err)
}

// Interruptibly does work that a signal ends. Its error is that signal, even if it came as the work was done.
func (c *Call) Interruptibly(ctx context.Context, work func(context.Context) error) error {
	ctx, stopListening := c.Signals.Interruptible(ctx)
	err := work(ctx)
	stopListening()
	if interrupted, ok := errors.AsType[proc.Interrupted](context.Cause(ctx)); ok {
		return interrupted
	}
	return err
}

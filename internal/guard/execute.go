package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"syscall"
	"time"

	"guard/internal/keys"
	"guard/internal/output"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/timespec"
)

// maxRetryDelay is where the doubling stops, unless the first delay is already longer.
const maxRetryDelay = time.Hour

// quotaRecheck is how soon a retry that waits for quota notices a reset.
const quotaRecheck = 2 * time.Second

// Execute is the second step. It makes attempts until one succeeds, none is left, or ctx ends.
func (c *Call) Execute(ctx context.Context, slot *keys.Slot) (outcome Outcome) {
	cancellable := ctx.Done() != nil
	ctx, release := slot.Context(ctx)
	defer release()
	if c.Spec.OutputOnFailure {
		var err error
		if c.held, err = output.Hold(c.Spec.OnSuccess != "" || c.Spec.OnFailure != ""); err != nil {
			return NotStarted(err)
		}
	}
	for delay := c.Spec.RetryDelay; ctx.Err() == nil; delay = max(delay, min(2*delay, maxRetryDelay)) {
		began := time.Now()
		exit, err := c.attempt(ctx, slot, outcome.Attempts+1, cancellable)
		if _, cannotStart := errors.AsType[*proc.StartError](err); cannotStart && outcome.Attempts == 0 {
			return NotStarted(err)
		} else if err != nil {
			return outcome.cutShort(err)
		}
		outcome = outcome.afterAttempt(exit, exit.At.Sub(began))
		if exit.Cancelled || exit.Lost {
			break
		}
		c.Progress.Step(fmt.Sprintf("attempt %d: %s with status %d after %s",
			outcome.Attempts, outcome.Kind, outcome.Status, timespec.Elapsed(exit.At.Sub(began))))
		wasInterrupted := exit.Interrupt != 0 || exit.Signal == syscall.SIGINT
		if outcome.Kind == rules.Succeeded || wasInterrupted || outcome.Attempts > c.Spec.Retries {
			return outcome
		}
		if err := c.awaitRetry(ctx, slot, outcome.Attempts+1, delay); err != nil {
			return outcome.cutShort(err)
		}
	}
	return outcome.cutShort(cmp.Or(slot.Lost(), context.Cause(ctx)))
}

func (c *Call) attempt(ctx context.Context, slot *keys.Slot, number int, cancellable bool) (proc.Exit, error) {
	setup := proc.Setup{
		Env: c.commandEnv(number, slot.Verdict), Streams: [3]*os.File{c.Stdin}, Relays: relayTo(c.Output),
		Inherit: slot.Descriptors(), Signals: c.Signals, Exempt: c.Exempt,
		Stoppable: c.Spec.Timeout > 0 || slot.IsLeased() || cancellable,
	}
	if c.held != nil {
		setup.Relays = relayTo(c.held.File)
	}
	if slot.IsLeased() {
		setup.Tether = c.Request.Holder.ID
	}
	command, wait, err := c.start(c.program, setup)
	if err != nil {
		return proc.Exit{}, err
	}
	defer slot.Started(command)()
	c.Progress.Step(fmt.Sprintf("started %s as pid %d", c.program.Path, command.PID))
	exit := wait(ctx, proc.Limits{Timeout: c.Spec.Timeout, KillAfter: c.Spec.KillAfter, Lost: slot.KillBy()})
	if exit.OutputErr != nil {
		c.Progress.Warn(fmt.Errorf("some of the command's output was lost: %w", exit.OutputErr))
	}
	return exit, nil
}

// relayTo sends stdout and stderr, in order, to one place. A file goes on being written if guard dies.
func relayTo(destination io.Writer) []proc.Relay {
	switch file := destination.(type) {
	case nil:
		return nil
	case *os.File:
		return []proc.Relay{{Stdout: true, Stderr: true, To: file}}
	}
	return []proc.Relay{{Stdout: true, Stderr: true, Copy: destination}}
}

// awaitRetry sleeps off the delay, then waits for quota and spends it.
func (c *Call) awaitRetry(ctx context.Context, slot *keys.Slot, number int, delay time.Duration) error {
	// Up to a quarter more, so that callers who failed together do not retry together.
	sleep := delay + rand.N(delay/4+1)
	c.Progress.Step(fmt.Sprintf("attempt %d follows in %s", number, timespec.Roughly(sleep)))
	return c.interruptibly(ctx, func(ctx context.Context) error {
		for announced := (time.Time{}); keys.Sleep(ctx, sleep); {
			v, err := slot.Recharge(ctx)
			if err != nil || v.Allowed() {
				return err
			}
			if !v.RetryAt.Equal(announced) {
				c.Progress.Step(fmt.Sprintf("waiting for quota: attempt %d follows in %s", number, timespec.Roughly(v.RetryAt.Sub(v.Now))))
			}
			announced, sleep = v.RetryAt, min(v.RetryAt.Sub(v.Now), quotaRecheck)
		}
		return context.Cause(ctx)
	})
}

// interruptibly does work that a signal ends. Its error is that signal, even if it came as the work was done.
func (c *Call) interruptibly(ctx context.Context, work func(context.Context) error) error {
	ctx, stopListening := c.Signals.Interruptible(ctx)
	err := work(ctx)
	stopListening()
	if interrupted, ok := errors.AsType[proc.Interrupted](context.Cause(ctx)); ok {
		return interrupted
	}
	return err
}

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
func (c *Call) Execute(ctx context.Context, slot *keys.Slot) (ending Ending) {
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
	defer retries.close()
	for {
		ending, err = c.attempt(ctx, slot, setup, ending)
		if !retries.shouldRetry(ending, err) {
			return ending.cutShort(err)
		}
		if err != nil {
			c.Progress.Warn(err)
		}
		if err := retries.await(ctx, slot, ending.Attempts+1); err != nil {
			return ending.cutShort(cmp.Or(whyStopped(ctx, slot), err))
		}
	}
}

// whyStopped is nil while the run may go on.
func whyStopped(ctx context.Context, slot *keys.Slot) error {
	return cmp.Or(slot.Lost(), context.Cause(ctx))
}

// attempt adds one to the ending so far. Its error is why the command did not start, or was stopped.
func (c *Call) attempt(ctx context.Context, slot *keys.Slot, setup proc.Setup, soFar Ending) (Ending, error) {
	if err := whyStopped(ctx, slot); err != nil {
		return soFar, err
	}
	setup.Env = c.commandEnv(soFar.Attempts+1, slot, slot.Verdict)
	if slot.IsLeased() {
		setup.Tether = slot.Holder().ID
	}
	began := time.Now()
	command, wait, err := c.start(c.program, setup)
	if err != nil {
		return soFar, err
	}
	defer slot.Started(command)()
	c.monitor.Start()
	c.Progress.Step(fmt.Sprintf("started %s as pid %d", c.program.Path, command.PID))
	exit := wait(ctx, proc.Limits{
		Timeout: c.Spec.Timeout, Signal: c.Spec.Signal, KillAfter: c.Spec.KillAfter, Lost: slot.KillBy(), Mark: slot.Holder().ID,
	})
	// A reader that has left wants no more.
	if exit.OutputErr != nil && !errors.Is(exit.OutputErr, syscall.EPIPE) {
		c.Progress.Warn(fmt.Errorf("some of the command's output was lost: %w", exit.OutputErr))
	}
	took := exit.At.Sub(began)
	ending := soFar.afterAttempt(exit, took, c.Spec.SuccessExit)
	// Without the relay the command would have met the fault itself. A dump that was cut short must not pass for a backup.
	if stdoutLost := c.log != nil && c.log.stdoutLost.Swap(false); stdoutLost && ending.Outcome == rules.Succeeded {
		ending = ending.as(rules.Failed, rules.StatusFault)
	}
	if exit.Cancelled || exit.Lost {
		return ending, whyStopped(ctx, slot)
	}
	c.Progress.Step(fmt.Sprintf("attempt %d: %s with status %d after %s", ending.Attempts, ending.Outcome, ending.Code(), timespec.Elapsed(took)))
	return ending, nil
}

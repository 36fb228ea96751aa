package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"guard/internal/keys"
	"guard/internal/output"
	"guard/internal/proc"
	"guard/internal/timespec"
)

// Execute is the second step. It makes attempts until one succeeds, none is left, or ctx ends.
func (c *Call) Execute(ctx context.Context, slot *keys.Slot) (ending Ending) {
	// Keeping track of descendants can be noticed, so it is done only where a stop is to be expected.
	trackDescendants := c.Spec.Timeout > 0 || slot.IsLeased() || c.Job != nil
	ctx, release := slot.Context(ctx)
	defer release()
	// The command may run for hours, or be killed with its guard as the last one was.
	if interrupt := c.SendOwedAlerts(slot); interrupt != 0 {
		return ending.cutShort(proc.Interrupted{Signal: interrupt})
	}
	program, removeScript, err := c.programToStart()
	if err != nil {
		return NotStarted(err)
	}
	defer removeScript()
	streams, err := c.openStreams(slot)
	if err != nil {
		return NotStarted(err)
	}
	defer streams.staged.Close()
	setup := proc.Setup{
		Streams: [3]*os.File{c.Stdin}, Inherit: slot.Descriptors(),
		Signals: c.Signals, Exempt: c.Exempt, Stoppable: trackDescendants,
	}
	retries := &retries{call: c, delay: c.Spec.RetryDelay}
	inherits := c.Input != nil && c.Input.Inherited
	if retries.areLeft() || inherits {
		retries.stdin, retries.offsets = markStdin(cmp.Or(c.Stdin, os.Stdin)), proc.InputOffsets()
		defer retries.stdin.close()
	}
	for {
		setup.Relays = c.relays(streams, retries.areLeft())
		ending, err = c.attempt(ctx, slot, program, setup, ending)
		if inherits && c.log != nil && retries.stdin.wasRead() {
			// The stdout may depend on input that guard has not seen, so no joiner may take it for its own.
			c.log.stdout = nil
		}
		if lost := streams.lost.Load(); lost != nil {
			// The command did not meet the fault itself, and a dump that was cut short must not pass for a backup.
			streams.endStaging(false)
			return ending.withLostOutput(*lost, true).cutShort(err)
		}
		if !retries.shouldRetry(ending, err) {
			return c.deliverStaged(ctx, streams, ending.cutShort(err))
		}
		if err != nil {
			c.Progress.Warn(err)
		}
		if err := retries.await(ctx, slot, ending.Attempts+1); err != nil {
			return c.deliverStaged(ctx, streams, ending.cutShort(cmp.Or(whyStopped(ctx, slot), err)))
		}
		if err := c.divertStaged(ctx, streams); err != nil {
			return ending.cutShort(err)
		}
	}
}

// programToStart puts a script with a #! line into a private file, which is how every interpreter takes one.
func (c *Call) programToStart() (program proc.Program, removeScript func(), err error) {
	program = c.program
	if proc.Interpreter(string(c.Spec.Script)) == nil {
		return program, func() {}, nil
	}
	script, err := output.Hold("a script with a #! line", true)
	if err != nil {
		return program, nil, err
	}
	if _, err := fmt.Fprintln(script, c.Spec.Script); err != nil {
		script.Close()
		return program, nil, err
	}
	program.Args = append(slices.Clip(program.Args), script.File.Name())
	return program, script.Close, nil
}

// whyStopped is nil while the run may go on.
func whyStopped(ctx context.Context, slot *keys.Slot) error {
	return cmp.Or(slot.Lost(), context.Cause(ctx))
}

// attempt adds one to the ending so far. Its error is why the command did not start, or was stopped.
func (c *Call) attempt(ctx context.Context, slot *keys.Slot, program proc.Program, setup proc.Setup, soFar Ending) (Ending, error) {
	if err := whyStopped(ctx, slot); err != nil {
		return soFar, err
	}
	// A password may have been changed during the wait, or since the last attempt.
	where, err := c.Spec.readPlace()
	if err != nil {
		return soFar, err
	}
	c.place, setup.Env = &where, where.over(c.commandEnv(soFar.Attempts+1, slot, slot.Verdict))
	if slot.IsLeased() {
		setup.Tether = slot.Holder().ID
	}
	began := time.Now()
	command, wait, err := c.start(program, setup)
	if err != nil {
		return soFar, err
	}
	defer slot.Started(command)()
	c.monitor.Start()
	c.Progress.Step(fmt.Sprintf("started %s as pid %d", c.program.Path, command.PID))
	exit := wait(ctx, proc.Limits{
		Timeout: c.Spec.Timeout, Signal: c.Spec.Signal, KillAfter: c.Spec.KillAfter, Lost: slot.KillBy(), Mark: slot.Holder().ID,
	})
	took := exit.At.Sub(began)
	ending := soFar.afterAttempt(exit, took, c.Spec)
	// A reader that has left wants no more.
	if exit.OutputErr != nil && !errors.Is(exit.OutputErr, syscall.EPIPE) {
		ending = ending.withLostOutput(exit.OutputErr, false)
	}
	if exit.Cancelled || exit.Lost {
		return ending, whyStopped(ctx, slot)
	}
	c.Progress.Step(fmt.Sprintf("attempt %d: %s with status %d after %s", ending.Attempts, ending.Outcome, ending.Code(), timespec.Elapsed(took)))
	return ending, nil
}

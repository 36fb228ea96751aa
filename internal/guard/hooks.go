package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"guard/internal/keys"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/timespec"
)

var errHookLostLease = errors.New("it was stopped, as the lease could not be renewed")

// hook is the command strings of one flag.
type hook struct {
	flag    string
	scripts Hooks
}

func (c *Call) hookFor(kind rules.Outcome) hook {
	switch kind {
	case rules.Succeeded:
		return hook{"--on-success", c.Spec.OnSuccess}
	case rules.Rejected:
		return hook{"--on-rejected", c.Spec.OnRejected}
	case rules.Failed, rules.TimedOut, rules.Errored, rules.Expired:
		return hook{"--on-failure", c.Spec.OnFailure}
	case rules.Superseded, rules.Skipped, rules.Ended, rules.Cancelled:
	}
	return hook{}
}

func (c *Call) hookLimits() proc.Limits {
	limits := proc.Limits{Timeout: c.Spec.HookTimeout, KillAfter: c.Spec.KillAfter, Mark: c.Request.Holder.ID}
	if limits.KillAfter == Forever {
		// That is meant for the command. A hook must not keep the slot for good.
		limits.KillAfter = keys.DefaultKillAfter
	}
	return limits
}

// runHook warns of what goes wrong, and returns the first such fault. It also returns the signal, if one that was sent to guard ended the hook.
func (c *Call) runHook(h hook, slot *keys.Slot, ending Ending, failures keys.Failures) (_ syscall.Signal, fault error) {
	c.Progress.Step("running the " + h.flag + " hook")
	limits := c.hookLimits()
	var held *keys.Slot
	if slot != nil && ending.Reason != rules.ReasonLost {
		held, limits.Lost = slot, slot.KillBy()
		c.withGrace(func(ctx context.Context) { slot.BeginHook(ctx, limits.Timeout, limits.KillAfter) })
	}
	ctx, release := untilCancelled(slot, ending)
	defer release()
	for _, script := range h.scripts {
		// A signal that is still pending was meant for the command, and must not end its hook.
		c.Signals.Pending()
		_, err := c.runScript(ctx, held, string(script), c.hookEnv(slot, ending, failures), limits)
		if err != nil {
			err = fmt.Errorf("the %s hook failed: %w", h.flag, err)
			fault = cmp.Or(fault, err)
			c.Progress.Warn(err)
		}
		if interrupted, ok := errors.AsType[proc.Interrupted](err); ok || ctx.Err() != nil || errors.Is(err, errHookLostLease) {
			return interrupted.Signal, fault
		}
	}
	return 0, fault
}

// untilCancelled lets guard cancel stop a hook that holds the slot, unless a cancel is what the hook is there to report.
func untilCancelled(slot *keys.Slot, ending Ending) (context.Context, func()) {
	ctx, cancel := context.WithCancel(context.Background())
	if slot == nil || ending.WasStopped() || ending.Reason == rules.ReasonLost {
		return ctx, cancel
	}
	held, release := slot.Context(ctx)
	context.AfterFunc(held, func() {
		if errors.Is(context.Cause(held), keys.ErrCancelled) {
			cancel()
		}
	})
	return ctx, func() {
		release()
		cancel()
	}
}

// runScript runs a command string. Given a slot, the script holds it as the command did, even if guard is killed.
// It returns the interrupt that guard got meanwhile, if any, whatever the script made of it.
func (c *Call) runScript(ctx context.Context, slot *keys.Slot, script string, env []string, limits proc.Limits) (syscall.Signal, error) {
	where, leave, err := c.hookPlace()
	if err != nil {
		return 0, err
	}
	defer leave()
	program, err := where.Find(c.Spec.argvOf(script))
	if err != nil {
		return 0, err
	}
	empty, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	defer empty.Close()
	setup := proc.Setup{
		Env: where.over(env), Streams: [3]*os.File{empty, os.Stderr, nil}, Relays: relayTo(c.Output), Stoppable: true, Signals: c.Signals, Exempt: c.Exempt,
	}
	if slot != nil {
		setup.Inherit = slot.Descriptors()
		if slot.IsLeased() {
			setup.Tether = limits.Mark
		}
	}
	process, wait, err := c.start(program, setup)
	if err != nil {
		interrupted, _ := errors.AsType[proc.Interrupted](err)
		return interrupted.Signal, err
	}
	if slot != nil {
		defer slot.Started(process)()
	}
	exit := wait(ctx, limits)
	return exit.Interrupt, hookError(exit, limits)
}

func hookError(exit proc.Exit, limits proc.Limits) error {
	switch {
	case exit.TimedOut:
		return fmt.Errorf("it timed out after %s (--hook-timeout)", timespec.FormatDuration(limits.Timeout))
	case exit.Cancelled:
		return keys.ErrCancelled
	case exit.Lost:
		return errHookLostLease
	case exit.Status != 0 && exit.Interrupt != 0:
		return proc.Interrupted{Signal: exit.Interrupt}
	case exit.Status != 0:
		return fmt.Errorf("exit status %d", exit.Status)
	}
	return nil
}

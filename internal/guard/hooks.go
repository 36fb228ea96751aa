package guard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	"guard/internal/keys"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/text"
	"guard/internal/timespec"
)

// hook is a command string, with the flag that gave it.
type hook struct {
	flag   string
	script text.Raw
}

func (c *Call) hookFor(kind rules.Outcome) hook {
	switch kind {
	case rules.Succeeded:
		return hook{"--on-success", c.Spec.OnSuccess}
	case rules.Rejected:
		return hook{"--on-rejected", c.Spec.OnRejected}
	}
	return hook{"--on-failure", c.Spec.OnFailure}
}

// runHook only warns of what goes wrong. It returns the signal, if one that was sent to guard ended the hook.
func (c *Call) runHook(h hook, slot *keys.Slot, outcome Outcome, failures int) syscall.Signal {
	c.Progress.Step("running the " + h.flag + " hook")
	verdict, limits := outcome.Refusal, proc.Limits{Timeout: c.Spec.HookTimeout, KillAfter: c.Spec.KillAfter}
	if slot != nil {
		verdict = slot.Verdict
	}
	if slot != nil && outcome.Reason != keys.ReasonLost {
		limits.Lost = slot.KillBy()
	}
	err := c.runScript(string(h.script), c.hookEnv(outcome, verdict, failures), limits)
	if err != nil {
		c.Progress.Warn(fmt.Errorf("the %s hook failed: %w", h.flag, err))
	}
	interrupted, _ := errors.AsType[proc.Interrupted](err)
	return interrupted.Signal
}

func (c *Call) runScript(script string, env []string, limits proc.Limits) error {
	program, err := proc.Find(proc.Split(script))
	if err != nil {
		return err
	}
	empty, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer empty.Close()
	// A signal that is still pending was meant for the command, and must not end its hook.
	c.Signals.Pending()
	_, wait, err := c.start(program, proc.Setup{
		Env: env, Streams: [3]*os.File{empty, os.Stderr, nil}, Relays: relayTo(c.Output), Stoppable: true, Signals: c.Signals, Exempt: c.Exempt,
	})
	if err != nil {
		return err
	}
	switch exit := wait(context.Background(), limits); {
	case exit.TimedOut:
		return fmt.Errorf("it timed out after %s (--hook-timeout)", timespec.FormatDuration(limits.Timeout))
	case exit.Lost:
		return errors.New("it was stopped, as the lease could not be renewed")
	case exit.Status != 0 && exit.Interrupt != 0:
		return proc.Interrupted{Signal: exit.Interrupt}
	case exit.Status != 0:
		return fmt.Errorf("exit status %d", exit.Status)
	}
	return nil
}

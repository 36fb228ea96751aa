package guard

import (
	"errors"
	"fmt"
	"os"

	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/text"
	"guard/internal/timespec"
)

func (r *run) hook(kind rules.Outcome) (flag string, script text.Raw) {
	switch kind {
	case rules.Succeeded:
		return "--on-success", r.spec.OnSuccess
	case rules.Rejected:
		return "--on-rejected", r.spec.OnRejected
	default:
		return "--on-failure", r.spec.OnFailure
	}
}

// runHook runs the outcome's hook, if it has one. Whatever goes wrong is only a warning.
func (r *run) runHook(outcome Outcome) {
	flag, script := r.hook(outcome.Kind)
	if script == "" {
		return
	}
	r.Observer.Step("running the " + flag + " hook")
	if err := r.runScript(string(script), r.hookEnv(outcome)); err != nil {
		r.Observer.Warn(fmt.Errorf("the %s hook failed: %w", flag, err))
	}
}

func (r *run) runScript(script string, env []string) error {
	program, err := proc.Find(proc.Split(script))
	if err != nil {
		return err
	}
	empty, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer empty.Close()
	// The signal that ended the command was not meant for its hook.
	r.Signals.Pending()
	child, err := proc.Start(program, proc.Setup{
		Env: env, Streams: [3]*os.File{empty, os.Stderr, nil}, Collect: r.Job.Log, Stoppable: true, Signals: r.Signals,
	})
	if err != nil {
		return err
	}
	switch exit := child.Wait(proc.Limits{Timeout: r.spec.HookTimeout, KillAfter: r.spec.KillAfter, Lost: r.lost}); {
	case exit.TimedOut:
		return fmt.Errorf("it timed out after %s (--hook-timeout)", timespec.FormatDuration(r.spec.HookTimeout))
	case exit.Lost:
		return errors.New("it was stopped, as the lease could not be renewed")
	case exit.Status != 0 && exit.Interrupt != 0:
		r.interrupt = exit.Interrupt
		return proc.Interrupted{Signal: exit.Interrupt}
	case exit.Status != 0:
		return fmt.Errorf("exit status %d", exit.Status)
	}
	return nil
}

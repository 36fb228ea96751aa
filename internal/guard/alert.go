package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"guard/internal/keys"
	"guard/internal/rules"
)

// untimedAlert is how long other calls leave an alert to a sender that has no --hook-timeout, if they cannot see whether it lives.
const untimedAlert = time.Hour

// alert runs --alert as a call ends, if there is cause. It returns the signal that cut that short, if any.
func (c *Call) alert(ending Ending, failures keys.Failures) syscall.Signal {
	uncounted := failures.Uncounted != nil || c.Store.Traits().Unguarded && ending.Outcome.IsFailure()
	if len(c.Spec.Alert) == 0 || !uncounted && !failures.OwesAlert {
		return 0
	}
	// A signal that is still pending was meant for the command.
	c.Signals.Pending()
	if !uncounted {
		return c.sendAlerts(ending)
	}
	// With no store to remember an alert, each call sends one. A call from a hook does not, or an alert that calls guard would never end.
	if InHook(c.Environ) {
		return 0
	}
	if !ending.Outcome.IsFailure() {
		ending = Ending{Err: failures.Uncounted}.as(rules.Errored, rules.StatusFault)
	}
	interrupt, _ := c.runAlert(rules.HealthFailing, c.hookEnv(nil, ending, keys.Failures{}))
	return interrupt
}

// SendOwedAlerts sends those that the call found when it got its slot. It returns the interrupt that came meanwhile, if any.
func (c *Call) SendOwedAlerts(slot *keys.Slot) syscall.Signal {
	if !slot.Verdict.OwesAlert {
		return 0
	}
	return c.sendAlerts(Ending{})
}

// sendAlerts sends the key's unsent alerts, until one fails. It returns the interrupt that came meanwhile, if any.
func (c *Call) sendAlerts(own Ending) (interrupt syscall.Signal) {
	limits := c.hookLimits()
	mayTake := time.Duration(len(c.Spec.Alert))*(cmp.Or(limits.Timeout, untimedAlert)+limits.KillAfter) + time.Minute
	var alert *rules.Alert
	for !c.alertFailed {
		var err error
		late := c.withGrace(func(ctx context.Context) { alert, err = c.keys().NextAlert(ctx, c.Request, alert, mayTake) })
		if err != nil {
			c.Progress.Warn(fmt.Errorf("the next call may send the alert, or send it again: %w", err))
		}
		if interrupt = cmp.Or(interrupt, late); err != nil || alert == nil {
			break
		}
		sent := false
		if interrupt == 0 {
			interrupt, sent = c.runAlert(alert.Health(), c.alertEnv(*alert, own))
		}
		if c.alertFailed = !sent; c.alertFailed {
			c.withGrace(func(ctx context.Context) { _ = c.keys().LeaveAlerts(ctx, c.Request) })
		}
	}
	return interrupt
}

// alertEnv describes the run that the alert is about, which may be an earlier call's.
func (c *Call) alertEnv(alert rules.Alert, own Ending) []string {
	about := own
	if alert.Result.ID != c.Request.Holder.RunID() {
		about = Ending{Result: alert.Result, Duration: alert.Result.FinishedAt.Sub(alert.Result.StartedAt), Err: errors.New(alert.Result.Detail)}
	}
	env := append(c.hookEnv(nil, about, keys.Failures{Before: alert.FailuresBefore, After: alert.Failures}), "GUARD_RUN_ID="+alert.Result.ID)
	if alert.Result.Reason != "" {
		env = append(env, "GUARD_REASON="+string(alert.Result.Reason))
	}
	return env
}

func (c *Call) runAlert(health rules.Health, env []string) (interrupt syscall.Signal, sent bool) {
	c.Progress.Step("running the --alert hook, as the key is " + string(health))
	sent, env = true, append(env, "GUARD_HEALTH="+string(health))
	for _, script := range c.Spec.Alert {
		if interrupt != 0 {
			return interrupt, false
		}
		var err error
		if interrupt, err = c.runScript(context.Background(), nil, string(script), env, c.hookLimits()); err != nil {
			sent = false
			c.Progress.Warn(fmt.Errorf("the --alert hook failed: %w", err))
		}
	}
	return interrupt, sent
}

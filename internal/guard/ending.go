package guard

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"guard/internal/keys"
	"guard/internal/proc"
	"guard/internal/rules"
)

// NoRun is the Outcome of an Ending when nothing ran and nothing is recorded: the call
// has yet to start, was given up, or has joined another's run.
const NoRun rules.Outcome = ""

// Ending is how a call ended: its result, with what only the process that made it needs.
type Ending struct {
	rules.Result
	// Signal is the one that ended the command, or guard.
	Signal syscall.Signal
	// Duration is the sum of the attempts.
	Duration time.Duration
	// Refusal explains Rejected, and Skipped if nothing ran. Err explains Errored, or why a run made no more attempts.
	Refusal keys.Verdict
	Err     error
	// Unrecorded is set if the run had a slot, and the store did not take its result.
	Unrecorded bool

	// signalled is set if guard itself was asked to end, whatever the command made of it.
	signalled bool
}

// Status is what this guard exits with. Whoever sent it TERM, such as systemd, asked for the end, and so hears of no failure.
func (e Ending) Status() int {
	if e.Reason == rules.ReasonTerminated {
		return 0
	}
	return e.Result.Status()
}

// as changes the outcome and the exit code.
func (e Ending) as(outcome rules.Outcome, code int) Ending {
	e.Outcome, e.ExitCode = outcome, &code
	return e
}

// NotStarted is the ending of a command that cannot be found, or given what it needs.
func NotStarted(cause error) Ending {
	ending := Ending{Result: rules.Result{Reason: rules.ReasonNotStarted}, Err: cause}
	if failure, ok := errors.AsType[*proc.StartError](cause); ok {
		return ending.as(rules.Errored, failure.Status)
	}
	return ending.as(rules.Errored, rules.StatusFault)
}

// afterAttempt adds the end of an attempt to the ending of those before it.
func (e Ending) afterAttempt(exit proc.Exit, took time.Duration, spec Spec) Ending {
	e = Ending{Result: rules.Result{Attempts: e.Attempts + 1}, Signal: exit.Signal, Duration: e.Duration + took}.as(rules.Failed, exit.Status)
	e.signalled = exit.Interrupt != 0
	switch {
	case exit.TimedOut:
		e.Outcome, e.ExitCode, e.Signal = rules.TimedOut, new(rules.StatusTimedOut), 0
	case exit.Cancelled:
	case slices.Contains(spec.SkipOn.Statuses, exit.Status):
		e.Outcome, e.Signal = rules.Skipped, 0
	case exit.Status == 0 || slices.Contains(spec.SuccessExit, exit.Status):
		e.Outcome, e.Signal = rules.Succeeded, 0
		// INT and HUP do not count, as programs take those for "stop this query" and "reload". Nor does a listed 143.
		if exit.Interrupt == syscall.SIGTERM && exit.Status != 128+int(syscall.SIGTERM) {
			e.Outcome, e.Reason, e.Detail, e.CutShort = rules.Failed, rules.ReasonTerminated, "cut short by TERM", true
		}
	default:
		e.CutShort = exit.Interrupt != 0 || exit.Signal == syscall.SIGKILL || proc.IsInterrupt(exit.Signal)
	}
	return e
}

// cutShort ends a call early, if there is a cause. Unless the lease was lost, the result of its last attempt stands.
func (e Ending) cutShort(cause error) Ending {
	interrupted, isSignal := errors.AsType[proc.Interrupted](cause)
	_, cannotStart := errors.AsType[*proc.StartError](cause)
	switch {
	case cause == nil:
	case cannotStart && e.Attempts == 0:
		return NotStarted(cause)
	case isSignal && e.Attempts == 0:
		e.Signal, e.ExitCode = interrupted.Signal, new(128+int(interrupted.Signal))
	case isSignal:
		e.Signal, e.CutShort, e.signalled = interrupted.Signal, true, true
	case errors.Is(cause, keys.ErrCancelled):
		e.Reason = rules.ReasonCancelled
	case errors.Is(cause, keys.ErrSuperseded):
		e.Outcome = rules.Superseded
	case errors.Is(cause, keys.ErrLeaseLost):
		e.Outcome, e.Reason, e.ExitCode, e.Signal, e.Err = rules.Errored, rules.ReasonLost, new(rules.StatusFault), 0, cause
	case e.Attempts == 0:
		e.Outcome, e.ExitCode, e.Err = rules.Errored, new(rules.StatusFault), cause
	default:
		e.Err = fmt.Errorf("no more attempts: %w", cause)
	}
	return e
}

// withLateSignal has guard die of a signal, if one came once the result was in.
func (e Ending) withLateSignal(interrupt syscall.Signal) Ending {
	if interrupt != 0 {
		e.Signal, e.signalled = interrupt, true
	}
	return e
}

// IsShortage reports whether the command was not started for a reason that may pass, such as a lack of processes.
func (e Ending) IsShortage() bool {
	failure, ok := errors.AsType[*proc.StartError](e.Err)
	return e.Reason == rules.ReasonNotStarted && (ok && failure.Transient || proc.IsShortage(e.Err))
}

// Recorded is the result as a key or a job keeps it.
func (e Ending) Recorded() rules.Result {
	if e.Outcome == rules.Errored && e.Err != nil {
		e.Detail = e.Err.Error()
	}
	if e.Reason == rules.ReasonLost {
		// The command ran, so its cooldown is due.
		e.Outcome = rules.Failed
	}
	return e.Result
}

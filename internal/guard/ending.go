package guard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"guard/internal/keys"
	"guard/internal/proc"
	"guard/internal/rules"
)

// The statuses that are guard's own.
const (
	StatusRefused  = 75
	StatusTimedOut = keys.StatusTimedOut
	StatusFault    = 125
)

// NoRun is the Kind of an Ending when nothing ran and nothing is recorded: the call
// has yet to start, was given up, or has joined another's run.
const NoRun rules.Outcome = ""

// Ending is how a call ended.
type Ending struct {
	Kind rules.Outcome
	// Reason is one of those in package keys, for a run that did not end by itself.
	Reason string
	// Status and Signal are how the command ended, or guard's own status.
	Status int
	Signal syscall.Signal
	// Interrupted is set if someone ended the command with a signal.
	Interrupted bool
	// Attempts counts those that started, and Duration is their sum.
	Attempts int
	Duration time.Duration
	// Refusal explains Rejected. Err explains Errored, or why a run made no more attempts.
	Refusal keys.Verdict
	Err     error

	// signalled is set if guard itself was asked to end, whatever the command made of it.
	signalled bool
}

// NotStarted is the ending of a command that cannot be found, or given what it needs.
func NotStarted(cause error) Ending {
	ending := Ending{Kind: rules.Errored, Reason: keys.ReasonNotStarted, Status: StatusFault, Err: cause}
	if failure, ok := errors.AsType[*proc.StartError](cause); ok {
		ending.Status = failure.Status
	}
	return ending
}

// afterAttempt adds the end of an attempt to the ending of those before it.
func (e Ending) afterAttempt(exit proc.Exit, took time.Duration, alsoSuccess []int) Ending {
	e = Ending{Kind: rules.Failed, Status: exit.Status, Signal: exit.Signal, Attempts: e.Attempts + 1, Duration: e.Duration + took}
	e.signalled = exit.Interrupt != 0
	switch {
	case exit.TimedOut:
		e.Kind, e.Status, e.Signal = rules.TimedOut, StatusTimedOut, 0
	case exit.Cancelled:
	case exit.Status == 0 || slices.Contains(alsoSuccess, exit.Status):
		e.Kind, e.Signal = rules.Succeeded, 0
	default:
		e.Interrupted = exit.Interrupt != 0 || exit.Signal == syscall.SIGKILL || proc.IsInterrupt(exit.Signal)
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
		e.Signal, e.Status = interrupted.Signal, 128+int(interrupted.Signal)
	case isSignal:
		e.Signal, e.Interrupted, e.signalled = interrupted.Signal, true, true
	case errors.Is(cause, keys.ErrCancelled):
		e.Reason = keys.ReasonCancelled
	case errors.Is(cause, keys.ErrSuperseded):
		e.Kind = rules.Superseded
	case errors.Is(cause, keys.ErrLeaseLost):
		e.Kind, e.Reason, e.Status, e.Signal, e.Err = rules.Errored, keys.ReasonLost, StatusFault, 0, cause
	case e.Attempts == 0:
		e.Kind, e.Status, e.Err = rules.Errored, StatusFault, cause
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

// WasStopped reports whether a cancel or a newer call ended the run.
func (e Ending) WasStopped() bool {
	return e.Reason == keys.ReasonCancelled || e.Kind == rules.Superseded
}

// ExitStatus is what guard exits with, unless it dies of Signal. A run that was stopped must not pass for a success.
func (e Ending) ExitStatus() int {
	switch {
	case e.Kind == rules.Succeeded:
		return 0
	case e.WasStopped():
		return cmp.Or(e.Status, StatusRefused)
	}
	return e.Status
}

// IsShortage reports whether the command was not started for a reason that may pass, such as a lack of processes.
func (e Ending) IsShortage() bool {
	failure, ok := errors.AsType[*proc.StartError](e.Err)
	return e.Reason == keys.ReasonNotStarted && (ok && failure.Transient || proc.IsShortage(e.Err))
}

// result is the ending as a key records it.
func (e Ending) result() keys.Result {
	result := keys.Result{Outcome: e.Kind, Reason: e.Reason, ExitCode: &e.Status, Attempts: e.Attempts, Interrupted: e.Interrupted}
	if e.Kind == rules.Ended {
		result.ExitCode = nil
	}
	if e.Reason == keys.ReasonLost {
		// The command ran, so its cooldown is due.
		result.Outcome = rules.Failed
	}
	return result
}

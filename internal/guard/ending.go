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

// NoRun is the Kind of an Outcome when nothing ran and nothing is recorded: the call
// has yet to start, was given up, or has joined another's run.
const NoRun rules.Outcome = ""

// Outcome is how a call ended.
type Outcome struct {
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

// NotStarted is the outcome of a command that cannot be found, or given what it needs.
func NotStarted(cause error) Outcome {
	outcome := Outcome{Kind: rules.Errored, Reason: keys.ReasonNotStarted, Status: StatusFault, Err: cause}
	if failure, ok := errors.AsType[*proc.StartError](cause); ok {
		outcome.Status = failure.Status
	}
	return outcome
}

// afterAttempt adds the end of an attempt to the outcome of those before it.
func (o Outcome) afterAttempt(exit proc.Exit, took time.Duration, alsoSuccess []int) Outcome {
	o = Outcome{Kind: rules.Failed, Status: exit.Status, Signal: exit.Signal, Attempts: o.Attempts + 1, Duration: o.Duration + took}
	o.signalled = exit.Interrupt != 0
	switch {
	case exit.TimedOut:
		o.Kind, o.Status, o.Signal = rules.TimedOut, StatusTimedOut, 0
	case exit.Cancelled:
	case exit.Status == 0 || slices.Contains(alsoSuccess, exit.Status):
		o.Kind, o.Signal = rules.Succeeded, 0
	default:
		o.Interrupted = exit.Interrupt != 0 || exit.Signal == syscall.SIGKILL || proc.IsInterrupt(exit.Signal)
	}
	return o
}

// cutShort ends a call early, if there is a cause. Unless the lease was lost, the result of its last attempt stands.
func (o Outcome) cutShort(cause error) Outcome {
	interrupted, isSignal := errors.AsType[proc.Interrupted](cause)
	_, cannotStart := errors.AsType[*proc.StartError](cause)
	switch {
	case cause == nil:
	case cannotStart && o.Attempts == 0:
		return NotStarted(cause)
	case isSignal && o.Attempts == 0:
		o.Signal, o.Status = interrupted.Signal, 128+int(interrupted.Signal)
	case isSignal:
		o.Signal, o.Interrupted, o.signalled = interrupted.Signal, true, true
	case errors.Is(cause, keys.ErrCancelled):
		o.Reason = keys.ReasonCancelled
	case errors.Is(cause, keys.ErrSuperseded):
		o.Kind = rules.Superseded
	case errors.Is(cause, keys.ErrLeaseLost):
		o.Kind, o.Reason, o.Status, o.Signal, o.Err = rules.Errored, keys.ReasonLost, StatusFault, 0, cause
	case o.Attempts == 0:
		o.Kind, o.Status, o.Err = rules.Errored, StatusFault, cause
	default:
		o.Err = fmt.Errorf("no more attempts: %w", cause)
	}
	return o
}

// withLateSignal has guard die of a signal, if one came once the result was in.
func (o Outcome) withLateSignal(interrupt syscall.Signal) Outcome {
	if interrupt != 0 {
		o.Signal, o.signalled = interrupt, true
	}
	return o
}

// WasStopped reports whether a cancel or a newer call ended the run.
func (o Outcome) WasStopped() bool {
	return o.Reason == keys.ReasonCancelled || o.Kind == rules.Superseded
}

// ExitStatus is what guard exits with, unless it dies of Signal. A run that was stopped must not pass for a success.
func (o Outcome) ExitStatus() int {
	switch {
	case o.Kind == rules.Succeeded:
		return 0
	case o.WasStopped():
		return cmp.Or(o.Status, StatusRefused)
	}
	return o.Status
}

// IsShortage reports whether the command was not started for a reason that may pass, such as a lack of processes.
func (o Outcome) IsShortage() bool {
	failure, ok := errors.AsType[*proc.StartError](o.Err)
	return o.Reason == keys.ReasonNotStarted && (ok && failure.Transient || proc.IsShortage(o.Err))
}

// result is the outcome as a key records it.
func (o Outcome) result() keys.Result {
	result := keys.Result{Outcome: o.Kind, Reason: o.Reason, ExitCode: &o.Status, Attempts: o.Attempts, Interrupted: o.Interrupted}
	if o.Kind == rules.Ended {
		result.ExitCode = nil
	}
	if o.Reason == keys.ReasonLost {
		// The command ran, so its cooldown is due.
		result.Outcome = rules.Failed
	}
	return result
}

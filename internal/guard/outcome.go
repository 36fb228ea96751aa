package guard

import (
	"errors"
	"fmt"
	"syscall"
	"time"

	"guard/internal/keys"
	"guard/internal/proc"
	"guard/internal/rules"
)

// The statuses that are guard's own.
const (
	StatusRefused  = 75
	StatusTimedOut = 124
	StatusFault    = 125
)

// ErrCancelled is the cause of a context that guard cancel has ended.
var ErrCancelled = errors.New("cancelled")

// Outcome is how a call ended.
type Outcome struct {
	// Kind is empty if the call was given up before anything ran. It then leaves no trace.
	Kind rules.Outcome
	// Reason is one of those in package keys, for a run that did not end by itself.
	Reason string
	// Status is what guard exits with, unless it dies of Signal.
	Status int
	Signal syscall.Signal
	// Attempts counts those that started, and Duration is their sum.
	Attempts int
	Duration time.Duration
	// Refusal explains Rejected. Err explains Errored, or why a run made no more attempts.
	Refusal keys.Verdict
	Err     error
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
func (o Outcome) afterAttempt(exit proc.Exit, took time.Duration) Outcome {
	o = Outcome{Kind: rules.Failed, Status: exit.Status, Signal: exit.Signal, Attempts: o.Attempts + 1, Duration: o.Duration + took}
	switch {
	case exit.TimedOut:
		o.Kind, o.Status, o.Signal = rules.TimedOut, StatusTimedOut, 0
	case exit.Status == 0 && !exit.Cancelled:
		o.Kind = rules.Succeeded
	}
	return o
}

// cutShort ends a call early. Unless the lease was lost, the result of its last attempt stands.
func (o Outcome) cutShort(cause error) Outcome {
	interrupted, isSignal := errors.AsType[proc.Interrupted](cause)
	switch {
	case isSignal && o.Attempts == 0:
		o.Signal, o.Status = interrupted.Signal, 128+int(interrupted.Signal)
	case isSignal:
		o.Signal = interrupted.Signal
	case errors.Is(cause, ErrCancelled):
		o.Reason = keys.ReasonCancelled
	case errors.Is(cause, keys.ErrLeaseLost):
		o.Kind, o.Reason, o.Status, o.Signal, o.Err = rules.Errored, keys.ReasonLost, StatusFault, 0, cause
	case o.Attempts == 0:
		o.Kind, o.Status, o.Err = rules.Errored, StatusFault, cause
	default:
		o.Err = fmt.Errorf("no more attempts: %w", cause)
	}
	return o
}

// result is the outcome as a key records it.
func (o Outcome) result() keys.Result {
	result := keys.Result{Outcome: o.Kind, Reason: o.Reason, ExitCode: &o.Status, Attempts: o.Attempts}
	if o.Reason == keys.ReasonLost {
		// The command ran, so its cooldown is due.
		result.Outcome = rules.Failed
	}
	return result
}

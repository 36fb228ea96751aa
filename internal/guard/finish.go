package guard

import (
	"errors"
	"fmt"

	"guard/internal/proc"
	"guard/internal/rules"
)

// finish records the result, shows held output, runs the hook and frees the slot.
// The result goes first, so that a crash during the hook cannot turn a success into a failure.
func (r *run) finish(outcome Outcome, refund bool) {
	_, hook := r.hook(outcome.Kind)
	lingers := hook != ""
	r.record(func(l *ledger) {
		if refund {
			l.Refund(r.verdict.Now, l.now)
		}
		r.noteResult(l, outcome, "")
		if holder := l.Holder(r.holder.ID); holder != nil && lingers {
			holder.Ended = true
		} else {
			r.release(l)
		}
	})
	if outcome.Kind != rules.Succeeded {
		r.showOutput()
	}
	if lingers {
		r.runHook(outcome)
		r.record(r.release)
	}
	r.keys.sweep()
}

// release lets go of the lock file first, or the next in line would find it still held.
func (r *run) release(l *ledger) {
	r.gate.lock.release()
	l.release(r.holder.ID)
}

// record makes a change after the fact. Its failure is a warning: the command has run.
func (r *run) record(edit func(*ledger)) {
	_, err := r.keys.update(r.spec.Key, func(l *ledger) error {
		if !l.stored() || l.damage != nil {
			l.Adopt(r.spec.Policy)
		}
		edit(l)
		return nil
	})
	if err != nil {
		r.Observer.Warn(fmt.Errorf("the end of this run was not recorded: %w", err))
	}
}

func (r *run) noteResult(l *ledger, outcome Outcome, reason string) {
	result := rules.Result{Outcome: outcome.Kind, ExitCode: &outcome.Status, StartedAt: r.startedAt, FinishedAt: l.now}
	if result.StartedAt.IsZero() || result.StartedAt.After(l.now) {
		result.StartedAt = l.now
	}
	switch {
	case outcome.Cause != nil:
		reason = ReasonNotStarted
	case outcome.Cancelled:
		reason = ReasonCancelled
	}
	l.end(result, Entry{Reason: reason, Attempts: r.attempt, Host: r.holder.Host, Job: r.Job.ID})
	r.failures = l.Failures
}

// withdraw gives back a slot and a charge that were never used.
func (r *run) withdraw() {
	r.record(func(l *ledger) {
		l.Refund(r.verdict.Now, l.now)
		r.release(l)
	})
}

func notStarted(cause error) Outcome {
	outcome := Outcome{Kind: rules.Errored, Status: StatusFault, Cause: cause}
	if failure, ok := errors.AsType[*proc.StartError](cause); ok {
		outcome.Status = failure.Status
	}
	return outcome
}

// failUnadmitted ends a call whose command cannot be found, or given what it needs. It takes no slot, but the history should say why nothing ran.
func (r *run) failUnadmitted(cause error) Outcome {
	outcome := notStarted(cause)
	r.record(func(l *ledger) { r.noteResult(l, outcome, "") })
	r.runHook(outcome)
	return outcome
}

// endUnstarted ends a run whose latest attempt was charged but did not start.
func (r *run) endUnstarted(last Outcome, cause error) Outcome {
	outcome, wasInterrupted := givenUp(cause)
	switch {
	case r.attempt > 0:
		outcome = r.abandonRetries(last, cause)
	case wasInterrupted:
		r.withdraw()
		return outcome
	default:
		outcome = notStarted(cause)
	}
	r.finish(outcome, true)
	return outcome
}

// endLost ends a run whose lease is gone. If another caller has already buried it, that record stands.
func (r *run) endLost() (Outcome, error) {
	r.record(func(l *ledger) {
		if l.Holder(r.holder.ID) != nil {
			r.noteResult(l, Outcome{Kind: rules.Failed, Status: StatusFault}, ReasonLost)
			r.release(l)
		}
	})
	r.showOutput()
	r.lost = nil
	return Outcome{}, fmt.Errorf("key %q: %w", r.spec.Key, ErrLeaseLost)
}

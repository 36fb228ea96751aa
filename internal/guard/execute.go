package guard

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	"guard/internal/pid"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/timespec"
)

// maxRetryDelay is where the doubling stops, unless the first delay is already longer.
const maxRetryDelay = time.Hour

// quotaRecheck is how soon a retry that waits for quota notices a reset.
const quotaRecheck = 2 * time.Second

// execute makes the attempts of an admitted run, and sees it to its end.
func (r *run) execute() (Outcome, error) {
	r.lost = firstLoss(r.presences())
	var outcome Outcome
	for delay := r.spec.RetryDelay; ; delay = max(delay, min(2*delay, maxRetryDelay)) {
		before := r.duration
		exit, err := r.attemptOnce()
		if err != nil {
			return r.endUnstarted(outcome, err), nil
		}
		if exit.Lost {
			return r.endLost()
		}
		outcome = outcomeOf(exit)
		r.Observer.Step(fmt.Sprintf("attempt %d: %s with status %d after %s",
			r.attempt, outcome.Kind, outcome.Status, timespec.Elapsed(r.duration-before)))
		wasStopped := exit.Cancelled || exit.Interrupt != 0 || exit.Signal == syscall.SIGINT
		if outcome.Kind == rules.Succeeded || wasStopped || r.attempt > r.spec.Retries {
			break
		}
		if err := r.awaitRetry(delay); errors.Is(err, ErrLeaseLost) {
			return r.endLost()
		} else if err != nil {
			outcome = r.abandonRetries(outcome, err)
			break
		}
	}
	r.finish(outcome, false)
	return outcome, nil
}

func outcomeOf(exit proc.Exit) Outcome {
	outcome := Outcome{Kind: rules.Failed, Status: exit.Status, Signal: exit.Signal, Cancelled: exit.Cancelled}
	switch {
	case exit.TimedOut:
		outcome.Kind, outcome.Status, outcome.Signal = rules.TimedOut, StatusTimedOut, 0
	case exit.Status == 0 && !exit.Cancelled:
		outcome.Kind = rules.Succeeded
	}
	return outcome
}

func (r *run) isLeased() bool { return r.gate.slot.Lost() != nil }

// presences are the proofs of life that the command shares.
func (r *run) presences() []state.Presence {
	if r.Job.Presence != nil {
		return []state.Presence{r.gate.slot, r.Job.Presence}
	}
	return []state.Presence{r.gate.slot}
}

func firstLoss(presences []state.Presence) <-chan time.Time {
	lost := make(chan time.Time, len(presences))
	for _, presence := range presences {
		if source := presence.Lost(); source != nil {
			go func() { lost <- <-source }()
		}
	}
	return lost
}

func (r *run) attemptOnce() (proc.Exit, error) {
	setup := proc.Setup{Env: r.commandEnv(r.attempt + 1), Signals: r.Signals, Collect: r.Job.Log}
	setup.Stoppable = r.spec.Timeout > 0 || r.isLeased() || r.Job.Cancel != nil
	if r.isLeased() {
		setup.Tether = r.holder.ID
	}
	for _, presence := range r.presences() {
		if file := presence.Descriptor(); file != nil {
			setup.Inherit = append(setup.Inherit, file)
		}
	}
	if r.gate.lock.held != nil {
		setup.Inherit = append(setup.Inherit, r.gate.lock.held)
	}
	if r.output != nil {
		setup.Collect = r.output.file
	}
	began := time.Now()
	child, err := proc.Start(r.program, setup)
	if err != nil {
		return proc.Exit{}, err
	}
	r.attempt++
	defer r.attach(child.Identity)()
	if r.Job.Started != nil {
		r.Job.Started()
	}
	r.Observer.Step(fmt.Sprintf("started %s as pid %d", r.program.Path, child.Identity.PID))
	exit := child.Wait(proc.Limits{Timeout: r.spec.Timeout, KillAfter: r.spec.KillAfter, Cancel: r.Job.Cancel, Lost: r.lost})
	r.duration += exit.At.Sub(began)
	if exit.OutputErr != nil {
		r.Observer.Warn(fmt.Errorf("some of the command's output was lost: %w", exit.OutputErr))
	}
	return exit, nil
}

// These delays spare a brief command one write of the record. Under a lease, the pid proves nothing and is only shown.
const (
	recordPIDAfter       = 10 * time.Millisecond
	recordLeasedPIDAfter = time.Second
)

// attach notes the command's process beside its presence at once, and in the record if it lasts,
// where status can show it and deleting the presence cannot lose it. Call the result when it ends.
func (r *run) attach(command pid.Identity) (detach func()) {
	for _, presence := range r.presences() {
		presence.Attach(command)
	}
	written, delay := make(chan struct{}), recordPIDAfter
	if r.isLeased() {
		delay = recordLeasedPIDAfter
	}
	timer := time.AfterFunc(delay, func() {
		defer close(written)
		_, _ = r.keys.update(r.spec.Key, func(l *ledger) error {
			if holder := l.Holder(r.holder.ID); holder != nil {
				holder.Command = command
			}
			return nil
		})
	})
	return func() {
		if !timer.Stop() {
			<-written
		}
	}
}

// awaitRetry sleeps off the delay, then waits for quota and spends it.
func (r *run) awaitRetry(delay time.Duration) error {
	// Up to a quarter more, so that callers who failed together do not retry together.
	sleep := delay + rand.N(delay/4+1)
	r.Observer.Step(fmt.Sprintf("attempt %d follows in %s", r.attempt+1, timespec.Roughly(sleep)))
	for {
		if err := r.pause(sleep); err != nil {
			return err
		}
		var v Verdict
		_, err := r.keys.update(r.spec.Key, func(l *ledger) error {
			v = Verdict{Decision: rules.Judge(r.spec.Policy, &l.Record, rules.Retrying, l.now), Record: &l.Record, Now: l.now}
			if holder := l.Holder(r.holder.ID); holder == nil && r.isLeased() {
				return ErrLeaseLost
			} else if holder != nil {
				// The last attempt's process is dead, and must not vouch for the next.
				holder.Command = pid.Identity{}
			}
			if v.Allowed() {
				l.Spend(r.spec.Policy, l.now)
			}
			return nil
		})
		if err != nil {
			return err
		}
		for _, presence := range r.presences() {
			presence.Attach(pid.Identity{})
		}
		if !v.Allowed() && !v.RetryAt.Equal(r.verdict.RetryAt) {
			r.Observer.Step(fmt.Sprintf("waiting for quota: attempt %d follows in %s", r.attempt+1, timespec.Roughly(v.RetryAt.Sub(v.Now))))
		}
		if r.verdict = v; v.Allowed() {
			return nil
		}
		sleep = min(v.RetryAt.Sub(v.Now), quotaRecheck)
	}
}

// abandonRetries keeps the last attempt's result, and says how guard is to end.
func (r *run) abandonRetries(last Outcome, cause error) Outcome {
	if interrupted, ok := givenUp(cause); ok {
		last.Signal = interrupted.Signal
	} else if last.Cancelled = errors.Is(cause, errCancelled); !last.Cancelled {
		r.Observer.Warn(fmt.Errorf("no more attempts: %w", cause))
	}
	return last
}

package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"
	"time"

	"guard/internal/pid"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/timespec"
)

// The statuses that are guard's own.
const (
	StatusRefused  = 75
	StatusTimedOut = 124
	StatusFault    = 125
)

// ErrLeaseLost is a run that was stopped before another host could take its slot.
var ErrLeaseLost = errors.New("the lease could not be renewed, so the command was stopped before another host could take its slot")

// errCancelled ends a wait of a job that was cancelled.
var errCancelled = errors.New("cancelled")

// Observer hears what a run is doing.
type Observer interface {
	// Warn reports a fault that does not change the outcome.
	Warn(error)
	// Step explains progress.
	Step(string)
	// Waiting is told each new reason to wait, and Waited that the wait is over.
	Waiting(Verdict)
	Waited()
}

// Session is the surroundings of a run.
type Session struct {
	Store state.Store
	// Fallback, if set, takes the place of a Store that is unavailable, and FallbackNote says what that means.
	Fallback     state.Store
	FallbackNote string
	Observer     Observer
	Signals      *proc.Signals
	Environ      []string
	// Admitted is called when the run has its slot in that store. An error gives the slot back unused.
	Admitted func(store state.Store, calledAt time.Time) error
	// WillDefer says that a refusal is not the end of the call, so its hook does not run.
	WillDefer bool
	Job       Job
}

// Job ties a run to the scheduled job that it carries out. It is zero for any other run.
type Job struct {
	ID string
	// RunID and Presence are the job's own proof of life, which the command shares.
	RunID    string
	Presence state.Presence
	// Ticket is the place in line that a worker kept for it.
	Ticket string
	// Patient jobs will ask again, so a refusal leaves no trace.
	Patient bool
	Cancel  <-chan struct{}
	// Log collects the output of the command and its hooks.
	Log *os.File
	// Fault keeps the command from starting, as when its directory is gone.
	Fault error
	// Started is called once the command runs.
	Started func()
}

// Outcome is how a call ended. Kind is empty if it was given up before anything ran.
type Outcome struct {
	Key  string
	Kind rules.Outcome
	// Status is what guard exits with, unless it dies of Signal.
	Status    int
	Signal    syscall.Signal
	Cancelled bool
	// FellBack is set when the Fallback store judged the call.
	FellBack bool
	// CalledAt is when a refused call was made, before its jitter and waiting, by the store's clock.
	CalledAt time.Time
	// Refusal explains Rejected, and Cause explains a command that was not started.
	Refusal Verdict
	Cause   error
}

// run is the state of one call.
type run struct {
	Session
	spec    Spec
	keys    Keys
	gate    *gate
	program proc.Program
	holder  rules.Holder
	// verdict is the latest decision, and verdict.Now the time of the latest charge.
	verdict   Verdict
	began     time.Time
	startedAt time.Time
	attempt   int
	duration  time.Duration
	failures  int
	output    *heldOutput
	lost      <-chan time.Time
	// interrupt cut short a hook, or the showing of output.
	interrupt syscall.Signal
}

// Run carries out one call. Refusal, failure and timeout are outcomes; an error is guard's own fault.
func Run(spec Spec, session Session) (Outcome, error) {
	r := &run{Session: session, spec: spec, began: time.Now(), keys: Keys{session.Store, session.Observer.Warn}}
	outcome, err := r.perform()
	if err != nil {
		outcome.Kind, outcome.Status, outcome.Signal = rules.Errored, StatusFault, 0
		r.runHook(outcome)
	}
	r.output.close()
	outcome.Signal = cmp.Or(r.interrupt, outcome.Signal)
	outcome.Key, outcome.FellBack = r.spec.Key, r.keys.Store != r.Store
	return outcome, err
}

func (r *run) perform() (Outcome, error) {
	var err error
	r.program, err = r.spec.Resolve()
	r.holder = rules.Holder{ID: cmp.Or(r.Job.RunID, state.NewRunID()), Job: r.Job.ID, Guard: pid.Self()}
	r.holder.Host, _ = os.Hostname()
	if err = cmp.Or(r.Job.Fault, err); err != nil {
		return r.failUnadmitted(err), nil
	}
	r.holder.Program = programName(r.program.Path)
	if r.spec.OutputOnFailure {
		if r.output, err = holdOutput(r.spec.OnSuccess != "" || r.spec.OnFailure != ""); err != nil {
			return r.failUnadmitted(err), nil
		}
	}

	err = r.admit()
	if r.gate != nil {
		defer r.gate.close()
	}
	if outcome, ok := givenUp(err); ok {
		return outcome, nil
	}
	if errors.Is(err, errLockFile) {
		r.gate.close()
		return r.failUnadmitted(err), nil
	} else if err != nil {
		return Outcome{}, err
	}
	if !r.verdict.Allowed() {
		return r.reject(), nil
	}
	r.startedAt = r.verdict.Now
	if r.Admitted != nil {
		if err := r.Admitted(r.keys.Store, r.calledAt()); err != nil {
			r.withdraw()
			return Outcome{Cause: err}, nil
		}
	}
	r.Observer.Step(fmt.Sprintf("key %q is allowed", r.spec.Key))
	return r.execute()
}

func (r *run) calledAt() time.Time { return r.verdict.Now.Add(r.began.Sub(r.verdict.judgedAt)) }

// admit sleeps off the jitter, then goes through the gate of the store or of its fallback.
func (r *run) admit() error {
	if r.spec.Jitter > 0 {
		jitter := rand.N(r.spec.Jitter)
		r.Observer.Step("sleeping " + timespec.Roughly(jitter) + " of jitter")
		if err := r.pause(jitter); err != nil {
			return err
		}
	}
	err := r.passGate()
	if errors.Is(err, state.ErrUnavailable) && r.Fallback != nil {
		r.Observer.Warn(fmt.Errorf("%w; %s", err, r.FallbackNote))
		r.gate.close()
		r.keys.Store = r.Fallback
		err = r.passGate()
	}
	return err
}

func (r *run) passGate() (err error) {
	r.gate = newGate(r.keys, r.spec, enclosingRuns(r.Environ))
	r.gate.holder, r.gate.ticket, r.gate.unlogged = &r.holder, r.Job.Ticket, r.Job.Patient
	if r.Job.ID != "" {
		r.gate.ancestors = noAncestors
	}
	ctx, interrupt := context.WithCancelCause(context.Background())
	defer interrupt(nil)
	// Most calls never wait, and need not listen for signals yet.
	var stopListening func()
	r.gate.onWait = func(v Verdict) {
		if stopListening == nil {
			stopListening = r.relayInterrupts(interrupt)
		}
		r.Observer.Waiting(v)
	}
	r.verdict, err = r.gate.pass(ctx, r.spec.Wait)
	if stopListening == nil {
		return err
	}
	stopListening()
	r.Observer.Waited()
	if err == nil && ctx.Err() != nil {
		// The signal came during the last question.
		if r.verdict.Allowed() {
			r.withdraw()
		}
		return context.Cause(ctx)
	}
	return err
}

// relayInterrupts ends a wait on a signal, a cancellation or a lost lease, until it is stopped.
func (r *run) relayInterrupts(interrupt context.CancelCauseFunc) (stop func()) {
	r.Signals.IncludeRare()
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case received := <-r.Signals.Received():
				if sig := proc.Fatal(received); sig != 0 {
					interrupt(proc.Interrupted{Signal: sig})
				}
			case <-r.Job.Cancel:
				interrupt(errCancelled)
			case <-r.lost:
				interrupt(ErrLeaseLost)
			case <-stopping:
				return
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

// pause sleeps, and returns what interrupted it.
func (r *run) pause(span time.Duration) error {
	ctx, interrupt := context.WithCancelCause(context.Background())
	defer interrupt(nil)
	stop := r.relayInterrupts(interrupt)
	Sleep(ctx, span)
	stop()
	return context.Cause(ctx)
}

// givenUp turns a signal that came before the command into the outcome of dying by it.
func givenUp(err error) (Outcome, bool) {
	interrupted, ok := errors.AsType[proc.Interrupted](err)
	return Outcome{Signal: interrupted.Signal, Status: 128 + int(interrupted.Signal)}, ok
}

func (r *run) reject() Outcome {
	outcome := Outcome{Kind: rules.Rejected, Status: r.spec.RejectExit, Refusal: r.verdict, CalledAt: r.calledAt()}
	r.failures = r.verdict.Record.Failures
	r.gate.close()
	if !r.WillDefer && !r.Job.Patient {
		r.runHook(outcome)
	}
	return outcome
}

package queue

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/guard"
	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/text"
)

// Assignment is what a worker asks of the process that runs one job.
type Assignment struct {
	Job string `json:"job"`
	// Run is the id under which the runner is present, by which the worker knows its own.
	Run string `json:"run"`
	// Ticket is the place in the key's line that the worker kept.
	Ticket string `json:"ticket,omitempty"`
	// Final makes a refusal end the job, as its --wait is used up.
	Final bool `json:"final,omitempty"`
	// Lease is the job's own, if it has one.
	Lease time.Duration `json:"lease_ns,omitempty"`
}

// Runner is the process that carries out one job and records its result, so that a worker's death loses nothing.
type Runner struct {
	Queue
	// Session gives the surroundings of a run of this spec.
	Session func(guard.Spec) guard.Session
	// Started is called once the command runs.
	Started func()
	// Report words the result, into the job's log.
	Report func(guard.Spec, guard.Outcome, error)
}

var errNotOurs = errors.New("the job is no longer there for this runner")

// Run takes over this process's directory, umask and output. It leaves the job pending if its rules refuse it.
func (r Runner) Run(assignment Assignment) error {
	run := state.Run{ID: assignment.Run, Guard: pid.Self()}
	job, presence, err := r.claim(assignment.Job, run)
	if presence == nil {
		return err
	}
	defer presence.Close()
	cancel, err := r.listenForCancel(assignment.Job, presence)
	if err != nil {
		return err
	}
	output, finishOutput, err := r.Store.OpenOutput(assignment.Job)
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Dup2(int(output.Fd()), 1), unix.Dup2(int(output.Fd()), 2)); err != nil {
		return err
	}

	spec := job.Order.Spec
	spec.Wait = 0
	session := r.Session(spec)
	session.Job = guard.Job{
		ID: assignment.Job, RunID: run.ID, Presence: presence, Cancel: cancel, Started: r.Started,
		Ticket: assignment.Ticket, Patient: !assignment.Final, Log: output,
	}
	session.Environ, session.Job.Fault = enter(job.Order, session.Environ)
	session.Admitted = func(state.Store, time.Time) error { return r.markRunning(assignment.Job, run) }
	outcome, runErr := guard.Run(spec, session)
	if outcome.Kind == "" || outcome.Kind == rules.Rejected && !assignment.Final {
		return cmp.Or(finishOutput(), r.putBack(assignment.Job, run), ignore(outcome.Cause, errNotOurs))
	}
	r.Report(spec, outcome, runErr)
	outputErr := finishOutput()
	if err := r.finish(assignment.Job, run, outcome, runErr); err != nil && runErr == nil {
		return fmt.Errorf("its exit status, %d, was not recorded: %w", outcome.Status, err)
	} else if err != nil {
		return err
	}
	return outputErr
}

func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}

// claim enters the job if it is due and nobody else has. That writes nothing, so a runner that dies now leaves it pending.
func (r Runner) claim(id string, run state.Run) (job *Job, presence state.Presence, err error) {
	presence, err = r.Store.Update(jobRef(id), func(snapshot state.Snapshot) (_ state.Change, err error) {
		if job, err = decodeJob(snapshot, id); err != nil {
			return state.Change{}, ignore(err, ErrNoJob)
		}
		job.settle(snapshot)
		if job.State != Pending || job.Order.DueAt.After(snapshot.Now) || len(snapshot.Holders()) > 0 {
			return state.Change{}, nil
		}
		if !job.isSignedWith(r.Secret) {
			return state.Change{}, errUnsigned
		}
		return state.Change{Enter: &run}, nil
	})
	return job, presence, err
}

func (r Runner) listenForCancel(id string, presence state.Presence) (<-chan struct{}, error) {
	bell, err := presence.Bell()
	if err != nil {
		return nil, err
	}
	cancel := make(chan struct{})
	go func() {
		for range bell {
			if job, err := r.Get(id); err == nil && job.Cancelling {
				close(cancel)
				return
			}
		}
	}()
	return cancel, nil
}

// enter moves this process to where the job runs, and returns the job's environment.
func enter(order Order, workerEnviron []string) ([]string, error) {
	environ := text.Convert[string](order.Env)
	if order.Origin == nil {
		sent := []string{SecretVariable}
		for _, entry := range environ {
			name, _, _ := strings.Cut(entry, "=")
			sent = append(sent, name)
		}
		environ = slices.Concat(guard.Without(workerEnviron, sent...), environ)
	}
	// The command is looked up, and its held output placed, by the job's own variables.
	os.Clearenv()
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value)
	}
	if order.Origin == nil {
		return environ, nil
	}
	syscall.Umask(order.Origin.Umask)
	if err := syscall.Chdir(string(order.Origin.Dir)); err != nil {
		return environ, fmt.Errorf("cannot enter the job's directory %s: %w", order.Origin.Dir, err)
	}
	return environ, nil
}

// markRunning is the point of no return: it is on disk before the command starts, and is never undone after that.
func (r Runner) markRunning(id string, run state.Run) error {
	job, err := r.update(id, func(job *Job, now time.Time) bool {
		if job.State != Pending {
			return false
		}
		job.State, job.Run, job.StartedAt = Running, run, now.UTC()
		job.Host, _ = os.Hostname()
		return true
	})
	if errors.Is(err, ErrNoJob) || err == nil && (job.State != Running || job.Run.ID != run.ID) {
		return errNotOurs
	}
	return err
}

// putBack makes a job pending again when its command is known not to have started.
func (r Runner) putBack(id string, run state.Run) error {
	_, err := r.update(id, func(job *Job, now time.Time) bool {
		if job.State != Running || job.Run.ID != run.ID {
			return false
		}
		job.State, job.Run, job.StartedAt, job.Host = Pending, state.Run{}, time.Time{}, ""
		if job.Cancelling {
			job.end(Cancelled, "", now)
		}
		return true
	})
	return ignore(err, ErrNoJob)
}

func (r Runner) finish(id string, run state.Run, outcome guard.Outcome, fault error) error {
	if errors.Is(fault, state.ErrUnavailable) {
		// Nothing ran, and the store may come back: the job is not given up.
		return fault
	}
	final, note := Failed, ""
	switch {
	case fault != nil:
		note = fault.Error()
	case outcome.Cancelled:
		final = Cancelled
	case outcome.Kind == rules.Succeeded:
		final = Succeeded
	case outcome.Kind == rules.TimedOut:
		note = "it timed out"
	case outcome.Kind == rules.Rejected:
		note = "its --wait ran out (" + string(outcome.Refusal.Reason) + ")"
	case outcome.Cause != nil:
		note = outcome.Cause.Error()
	}
	_, err := r.update(id, func(job *Job, now time.Time) bool {
		// A job taken for interrupted, when its lease ran out, still gets its true result.
		if job.Run.ID != run.ID && job.State != Pending {
			return false
		}
		job.Run, job.ExitCode = run, &outcome.Status
		job.end(final, note, now)
		return true
	})
	r.Sweep()
	return ignore(err, ErrNoJob)
}

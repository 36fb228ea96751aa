package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"guard/internal/guard"
	"guard/internal/keys"
	"guard/internal/output"
	"guard/internal/proc"
	"guard/internal/queue"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/text"
)

// Runner carries out a job, by the three steps of any run.
type Runner struct {
	Queue   queue.Queue
	Signals *proc.Signals
	// Progress returns what words a run's progress into its log.
	Progress func(spec guard.Spec, log io.Writer) guard.Progress
}

// Run takes over this process's directory, umask, environment, niceness and limits. It leaves the job pending if it cannot start yet.
func (r Runner) Run(ctx context.Context, assignment Assignment, started func()) error {
	reservation, err := r.Queue.Reserve(ctx, assignment.ID, assignment.Run)
	if reservation == nil {
		return err
	}
	defer reservation.Presence.Close()
	log, closeLog, err := r.openLog(reservation.Job)
	if err != nil {
		return err
	}
	outcome, err := r.perform(ctx, reservation, assignment, log, started)
	logErr := closeLog(ctx)
	if outcome.Outcome == guard.NoRun && (outcome.Reason != rules.ReasonCancelled || err != nil) {
		return cmp.Or(err, logErr, reservation.PutBack(ctx))
	}
	if err := reservation.Finish(ctx, outcome); err != nil {
		return fmt.Errorf("its exit status, %d, was not recorded: %w", outcome.Code(), err)
	}
	return logErr
}

// perform returns the outcome guard.NoRun if nothing ran, and the job is to wait for another try.
func (r Runner) perform(ctx context.Context, reservation *queue.Reservation, assignment Assignment, log io.Writer, started func()) (guard.Ending, error) {
	spec := reservation.Job.Spec
	environ, dirErr := enter(spec)
	stdin, inputErr := r.Queue.OpenInput(spec)
	if inputErr == nil {
		defer stdin.Close()
	}
	setupErr := cmp.Or(dirErr, inputErr)
	call := guard.NewCall(spec.Call, guard.Surroundings{
		Store: r.Queue.Store, Progress: r.Progress(spec.Call, log), Signals: r.Signals, Exempt: queue.IsServing,
		Environ: environ, Stdin: stdin, Output: log, Job: &assignment.Job,
	})
	var slot *keys.Slot
	var outcome guard.Ending
	switch result := reservation.Job.Result; {
	case reservation.Job.OwesHooks:
		outcome = guard.Ending{Result: result, Err: errors.New(result.Detail)}
	case setupErr != nil:
		outcome = guard.NotStarted(setupErr)
	default:
		slot, outcome = call.Acquire(ctx)
	}
	if slot == nil && isWorthAnotherTry(outcome, assignment) {
		return guard.Ending{}, outcome.Err
	}
	// A job that ends without running is marked too, so that its hook cannot run twice.
	proc.ReserveThreads(1)
	if isOurs, err := reservation.MarkStarted(ctx); !isOurs {
		return call.Finish(slot, guard.Ending{}), err
	}
	started()
	if err := reservation.Job.Context.Adopt(); err != nil {
		call.Progress.Warn(err)
	}
	if slot != nil {
		outcome = call.Execute(ctx, slot)
	}
	if outcome.IsShortage() || outcome.Reason == rules.ReasonLost && outcome.Attempts == 0 {
		return call.Finish(slot, guard.Ending{}), outcome.Err
	}
	return call.Finish(slot, outcome), nil
}

// isWorthAnotherTry reports whether a job that got no slot stays pending.
func isWorthAnotherTry(outcome guard.Ending, assignment Assignment) bool {
	if outcome.Outcome == rules.Rejected {
		return !assignment.Final && !outcome.Refusal.Outrun
	}
	return outcome.Outcome == guard.NoRun || outcome.IsShortage() ||
		errors.Is(outcome.Err, state.ErrUnavailable) || errors.Is(outcome.Err, state.ErrUnconfirmed)
}

// openLog prefers a file, which goes on being written if the runner is killed.
func (r Runner) openLog(job *queue.Job) (log io.Writer, closeLog func(context.Context) error, err error) {
	if file, err := r.Queue.Store.OpenOutput(job.Log()); !errors.Is(err, errors.ErrUnsupported) {
		return file, func(context.Context) error { return file.Close() }, err
	}
	sent := output.NewLog(r.Queue.Store, job.Log())
	return sent, sent.Close, nil
}

// enter moves this process to where the job runs, and returns the job's environment.
func enter(spec queue.JobSpec) ([]string, error) {
	environ := text.Convert[string](spec.Env)
	if spec.Origin == nil {
		replaced := []string{queue.SecretVariable}
		for _, entry := range environ {
			name, _, _ := strings.Cut(entry, "=")
			replaced = append(replaced, name)
		}
		environ = slices.Concat(guard.Without(os.Environ(), replaced...), environ)
	}
	// The command is looked up, and its held output placed, by the job's own variables.
	os.Clearenv()
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		_ = os.Setenv(name, value)
	}
	if spec.Origin == nil {
		return environ, nil
	}
	syscall.Umask(spec.Origin.Umask)
	if err := syscall.Chdir(string(spec.Origin.Dir)); err != nil && spec.Call.Dir == "" {
		return environ, fmt.Errorf("cannot enter the job's directory %s: %w", spec.Origin.Dir, err)
	}
	return environ, nil
}

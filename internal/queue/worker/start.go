package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/guard"
	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/queue/runner"
	"guard/internal/state"
	"guard/internal/timespec"
)

// maxPlaces bounds the keys in whose lines a worker keeps a place, as each takes descriptors.
// Jobs of further keys ask again after faultPause.
const maxPlaces = 32

// descriptorsPerPlace covers a place, the transaction that keeps it, and a share for the worker's other needs.
const descriptorsPerPlace = 16

func affordablePlaces() int {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil {
		return maxPlaces
	}
	return int(min(max(limit.Cur/descriptorsPerPlace, 1), maxPlaces))
}

// These say why a job was not started, where that is no fault. After errCameBack it is tried again after a pause.
var (
	errCameBack   = errors.New("the job is still pending, but could not be started now")
	errNotPending = errors.New("the job is no longer there to be started")
	errAskAgain   = errors.New("the job has given back its seat, and must ask for another")
)

// startInOrder returns when the key's next job may go: this one has started, or never will.
func (d *dispatcher) startInOrder(t *task) {
	ctx := t.ctx
	if !t.expiresAt.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, t.expiresAt)
		defer cancel()
	}
	for pause := time.Millisecond; d.pool.await(ctx, t); {
		err := d.start(ctx, t)
		if err == nil {
			return
		}
		d.pool.release(t)
		if errors.Is(err, errNotPending) {
			break
		} else if errors.Is(err, errAskAgain) {
			continue
		} else if !errors.Is(err, errCameBack) {
			d.warn(ctx, fmt.Errorf("job %s: %w", t.entry.Job, err))
			pause = faultPause
		}
		// Losing a race is normal, but a job that keeps coming back must not start runners as fast as they can go.
		keys.Sleep(ctx, pause)
		pause = min(2*pause, faultPause)
	}
	d.pool.release(t)
	d.goroutines.Go(func() { d.awaitEnd(t.ctx, t, "") })
}

// start launches a runner for a task that has a seat, once the key's rules allow it.
func (d *dispatcher) start(ctx context.Context, t *task) error {
	job, snapshot, err := d.Queue.Inspect(ctx, t.entry.Job)
	switch {
	case isStale(t.entry, job, err) || errors.Is(err, state.ErrNewer):
		return errNotPending
	case err != nil:
		return err
	case job.IsUnderWay() || job.Ended() && t.keyQueue != job.Spec.ID || d.Queue.Unseal(job) != nil:
		return errNotPending
	case !job.NeedsRunner(snapshot.Now) || len(snapshot.Holders()) > 0:
		// The clock was set back, or another worker's runner has reserved the job.
		return errCameBack
	}
	var place keys.Place
	if !job.Ended() {
		if place, err = d.holdPlace(ctx, t, job.Spec); err != nil {
			return err
		}
	}
	assignment := runner.Assignment{Job: guard.Job{ID: t.entry.Job, Run: keys.NewRunID(t.key), Ticket: place.Ticket, Final: place.Refused}, Lease: job.Spec.Lease}
	started, wait := d.Launch(assignment)
	place.Close()
	if !started {
		return cmp.Or(runnerFault(wait()), errCameBack)
	}
	d.Log(fmt.Sprintf("job %s accepted (key %q)", t.entry.Job, t.key))
	d.goroutines.Go(func() {
		if err := runnerFault(wait()); err != nil {
			d.Queue.Warn(fmt.Errorf("job %s: %w", t.entry.Job, err))
		}
		d.awaitEnd(context.WithoutCancel(ctx), t, assignment.Run)
	})
	return nil
}

func runnerFault(err error) error {
	if err != nil {
		return fmt.Errorf("its runner failed: %w", err)
	}
	return nil
}

// holdPlace asks the rules before any process is started. A job that they refuse
// gives its seat back while it stands in the key's line, and needs one again when the key allows it.
func (d *dispatcher) holdPlace(ctx context.Context, t *task, spec queue.JobSpec) (keys.Place, error) {
	request := spec.Request()
	request.MaxWait = guard.Forever
	if !t.waitEndsAt.IsZero() {
		request.MaxWait = time.Until(t.waitEndsAt)
	}
	// The runner will meet the same fault, and knows whether that ends the job.
	verdict, err := d.Queue.Keys().Preview(ctx, request)
	if err != nil || verdict.Allowed() {
		return keys.Place{Refused: request.MaxWait <= 0}, ctx.Err()
	}
	if !verdict.CouldChangeWithin(request.MaxWait) {
		return keys.Place{Refused: true}, nil
	}
	d.pool.release(t)
	select {
	case d.places <- struct{}{}:
		defer func() { <-d.places }()
	case <-ctx.Done():
		return keys.Place{}, errAskAgain
	case <-time.After(min(faultPause, request.MaxWait)):
		return keys.Place{}, errAskAgain
	}
	place, err := d.Queue.Keys().HoldPlace(ctx, request)
	if err == nil && !d.pool.takeIfFree(t) {
		// A place at the head of the line would hold up other callers until a seat came free.
		place.Close()
		return keys.Place{}, errAskAgain
	}
	return place, err
}

// awaitEnd is every task's last step. It waits while the job runs, records an end that nobody saw, clears the entry and frees the seat.
// The run is that of this worker's runner, or empty if it started none.
func (d *dispatcher) awaitEnd(ctx context.Context, t *task, run string) {
	if ctx.Err() != nil {
		d.drop(t, false)
		return
	}
	job, err := d.Queue.Tidy(ctx, t.entry)
	for err == nil && job != nil && job.IsUnderWay() && ctx.Err() == nil {
		d.Queue.Watch(ctx, job)
		job, err = d.Queue.Tidy(ctx, t.entry)
	}
	d.pool.release(t)
	done := err == nil && (job == nil || job.Ended() && !job.OwesHooks)
	switch {
	case err != nil:
		d.warn(ctx, fmt.Errorf("job %s: %w", t.entry.Job, err))
	case done && job != nil && (job.Run.ID == run || job.State() == queue.Interrupted):
		d.Log(describeEnd(job))
	}
	if !done && (err != nil || run != "") {
		keys.Sleep(t.ctx, faultPause)
	}
	d.drop(t, done)
}

func describeEnd(job *queue.Job) string {
	result := job.Result
	line := fmt.Sprintf("job %s ended: %s", job.Spec.ID, job.State())
	if result.ExitCode != nil {
		line += fmt.Sprintf(", exit status %d", *result.ExitCode)
	}
	if !result.StartedAt.IsZero() {
		line += ", after " + timespec.Elapsed(result.FinishedAt.Sub(result.StartedAt))
	}
	if note := queue.NoteOn(result); note != "" {
		line += ": " + note
	}
	return line
}

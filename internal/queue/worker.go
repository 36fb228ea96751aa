package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"guard/internal/guard"
	"guard/internal/state"
)

// DefaultPoolSize is how many jobs a worker runs at once, unless told otherwise.
const DefaultPoolSize = 4

// rescanEvery catches a job whose scheduler died between storing it and ringing.
const rescanEvery = 5 * time.Second

// faultPause keeps a worker from hammering a store or a runner that fails.
const faultPause = time.Second

var errUnsigned = errors.New("its signature does not match " + SecretVariable)

// Worker starts due jobs. It holds nothing that the store does not, so it may be killed at any instant.
type Worker struct {
	Queue
	PoolSize int
	// UntilIdle makes the worker leave when no job is pending or running.
	UntilIdle bool
	// Spare makes it leave at once if another worker runs.
	Spare bool
	// Launch runs a Runner in a process of its own, and returns when that has exited.
	Launch func(assignment Assignment, started func()) error
	// Joined is called once schedulers can see the worker.
	Joined func()
	Log    func(string)
}

// shift is a worker at work. One goroutine owns it; the others hand it functions to call.
type shift struct {
	Worker
	ctx   context.Context
	calls chan func()

	id       string
	presence state.Presence
	bell     <-chan struct{}

	// inHand are the due jobs being dealt with, and skipped those that this worker will not run.
	inHand  map[string]*task
	skipped map[string]bool
	// cleared are the entries that the latest scan took off the agenda, which a store may fail to do.
	cleared map[string]bool
	pool

	mustScan  bool
	noneAhead bool
	stopTimer context.CancelFunc
}

// Run works until ctx ends or, if told to, the queue is empty. It then waits for the jobs that it started.
func (w Worker) Run(ctx context.Context) error {
	s := &shift{
		Worker: w, ctx: ctx, calls: make(chan func()), mustScan: true, stopTimer: func() {},
		inHand: map[string]*task{}, skipped: map[string]bool{}, pool: pool{lanes: map[string]*lane{}},
	}
	if joined, err := s.join(); !joined {
		return err
	}
	w.Joined()
	w.Sweep()
	for ctx.Err() == nil {
		if s.mustScan {
			s.scan()
		}
		s.dispatch()
		if s.UntilIdle && s.isIdle() && !s.mustScan && s.tryToLeave() {
			return nil
		}
		if !s.mustScan {
			s.awaitEvent()
		}
	}
	s.leave()
	if s.running > 0 {
		s.Log(fmt.Sprintf("taking no more jobs; waiting for %d running", s.running))
	}
	for s.running > 0 {
		(<-s.calls)()
	}
	return nil
}

// after has the shift's own goroutine make a call, later.
func (s *shift) after(span time.Duration, call func()) *time.Timer {
	return time.AfterFunc(span, func() { s.calls <- call })
}

func (s *shift) awaitEvent() {
	var lost <-chan time.Time
	if s.presence != nil {
		lost = s.presence.Lost()
	}
	select {
	case call := <-s.calls:
		call()
	case <-s.bell:
		s.mustScan = true
	case <-lost:
		s.presence.Close()
		s.presence, s.mustScan = nil, true
	case <-s.ctx.Done():
	}
}

// join puts the worker on the roster. The caller must scan afterwards, as rings until now went unheard.
func (s *shift) join() (joined bool, err error) {
	s.id = state.NewRunID()
	if s.presence, err = s.editRoster(s.id, true, s.Spare); s.presence == nil {
		if err == nil {
			_, err = s.WakeWorkers()
		}
		return false, err
	}
	if s.bell, err = s.presence.Bell(); err != nil {
		s.leave()
	}
	return err == nil, err
}

func (s *shift) leave() {
	if s.presence != nil {
		// Reading first spares a state directory that was deleted from being made again.
		// If the roster cannot be written, the closed presence says the same.
		if live, _ := s.Workers(); slices.Contains(live, s.id) {
			_, _ = s.editRoster(s.id, false, false)
		}
		s.presence.Close()
		s.presence = nil
	}
}

func (s *shift) isIdle() bool { return s.noneAhead && len(s.inHand) == 0 }

// tryToLeave goes off the roster, then looks once more: a job added before that found no reason to start another worker.
func (s *shift) tryToLeave() bool {
	s.leave()
	entries, sleep, err := s.Store.Due()
	isNew := func(entry state.Entry) bool { return !s.skipped[entry.Job] && !s.cleared[entry.Job] }
	if err == nil && sleep == state.Forever && !slices.ContainsFunc(entries, isNew) {
		return true
	}
	s.mustScan = true
	joined, err := s.join()
	return !joined && err == nil
}

// scan takes up the jobs that have come due, lets go of those that were withdrawn, and sets the alarm.
func (s *shift) scan() {
	s.mustScan, s.noneAhead = false, false
	var err error
	if s.presence == nil {
		_, err = s.join()
	}
	if err != nil {
		s.Warn(err)
	}
	entries, sleep, err := s.Store.Due()
	if err != nil {
		s.Warn(err)
		s.scanAfter(faultPause)
		return
	}
	s.scanAfter(min(sleep, rescanEvery))
	s.noneAhead = sleep == state.Forever
	s.cleared = map[string]bool{}
	listed := make(map[string]bool, len(entries))
	for _, entry := range entries {
		listed[entry.Job] = true
		if s.inHand[entry.Job] == nil && !s.skipped[entry.Job] {
			s.take(entry)
		}
	}
	for id, t := range s.inHand {
		if !listed[id] && !t.away {
			s.withdraw(t)
		}
	}
}

func (s *shift) scanAfter(sleep time.Duration) {
	s.stopTimer()
	ctx, stop := context.WithCancel(s.ctx)
	s.stopTimer = stop
	go func() {
		if guard.Sleep(ctx, sleep) {
			s.calls <- func() { s.mustScan = true }
		}
	}()
}

// take deals with an agenda entry that is not in hand yet.
func (s *shift) take(entry state.Entry) {
	job, snapshot, err := s.inspect(entry.Job)
	if errors.Is(err, ErrNoJob) || errors.Is(err, state.ErrDamaged) || err == nil && job.State.Ended() {
		job, err = s.tidy(entry)
	}
	if err == nil && job != nil && !job.isSignedWith(s.Secret) {
		err = errUnsigned
	}
	switch {
	case errors.Is(err, state.ErrUnavailable):
		s.Warn(err)
		s.noneAhead = false
		s.scanAfter(faultPause)
	case err != nil:
		s.skipped[entry.Job] = true
		s.Warn(fmt.Errorf("job %s is skipped: %w", entry.Job, err))
	case job != nil:
		s.hold(job, entry, snapshot.Now)
	default:
		s.cleared[entry.Job] = true
	}
}

// tidy takes an entry off the agenda if its job has ended or is gone, and otherwise returns the job.
// It works under the job's lock, since a scheduler writes the entry first.
func (s *shift) tidy(entry state.Entry) (live *Job, err error) {
	var ended *Job
	var damage error
	_, err = s.Store.Update(jobRef(entry.Job), func(snapshot state.Snapshot) (state.Change, error) {
		live, ended, damage = nil, nil, nil
		job, err := decodeJob(snapshot, entry.Job)
		switch {
		case errors.Is(err, state.ErrDamaged):
			damage = err
			return state.Change{SetAside: true, Delete: true, Dequeue: entry.Due}, nil
		case err != nil:
			return state.Change{Dequeue: entry.Due}, ignore(err, ErrNoJob)
		case job.settle(snapshot):
			ended = job
			return job.store(snapshot.Now)
		case job.State.Ended():
			return state.Change{Dequeue: entry.Due}, nil
		}
		live = job
		return state.Change{}, nil
	})
	if err == nil && damage != nil {
		s.Warn(fmt.Errorf("job %s cannot run, and was set aside: %w", entry.Job, damage))
	}
	if err == nil && ended != nil {
		s.logEnd(ended)
	}
	return live, err
}

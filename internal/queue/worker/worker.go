package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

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

	// relieve ends the shift as a signal would.
	relieve   context.CancelFunc
	mustScan  bool
	noneAhead bool
	stopTimer context.CancelFunc
}

// Run works until ctx ends or, if told to, the queue is empty. It then waits for the jobs that it started.
func (w Worker) Run(ctx context.Context) error {
	ctx, relieve := context.WithCancel(ctx)
	defer relieve()
	s := &shift{
		Worker: w, ctx: ctx, relieve: relieve, calls: make(chan func()), mustScan: true, stopTimer: func() {},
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
	if s.presence, err = s.joinRoster(s.id, s.Spare); s.presence == nil {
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

// rejoin reports whether it has put back a worker whose presence was lost or deleted.
// A spare one that has been replaced meanwhile stands down, or workers would pile up.
func (s *shift) rejoin() bool {
	if s.presence != nil {
		if live, err := s.Workers(); err != nil || slices.Contains(live, s.id) {
			return false
		}
		s.leave()
	}
	joined, err := s.join()
	if err != nil {
		s.Warn(err)
	} else if !joined {
		s.relieve()
	}
	return joined
}

func (s *shift) leave() {
	if s.presence != nil {
		s.presence.Close()
		s.presence = nil
		s.tidyRoster()
	}
}

func (s *shift) isIdle() bool { return s.noneAhead && len(s.inHand) == 0 }

// tryToLeave goes off the roster, then looks once more: a job added before that found no reason to start another worker.
func (s *shift) tryToLeave() bool {
	s.leave()
	entries, sleep, err := s.Store.Due()
	isNew := func(entry state.Entry) bool { return !s.skipped[entry.Job] && !s.cleared[entry.Job] }
	if err == nil && (sleep == state.Forever || s.clearStaleEntries()) && !slices.ContainsFunc(entries, isNew) {
		return true
	}
	s.mustScan = true
	joined, err := s.join()
	return !joined && err == nil
}

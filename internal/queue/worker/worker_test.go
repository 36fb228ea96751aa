package worker

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"guard/internal/state"
)

// spiedStore calls before ahead of each step by which a worker decides to leave.
type spiedStore struct {
	state.Store
	before func()
}

func (s spiedStore) Update(ref state.Ref, edit state.Edit) (state.Presence, error) {
	s.before()
	return s.Store.Update(ref, edit)
}

func (s spiedStore) Due() ([]state.Entry, time.Duration, error) {
	s.before()
	entries, sleep, err := s.Store.Due()
	s.before()
	return entries, sleep, err
}

func TestJobAddedAtAnyStepOfAWorkersLeavingHasAWorker(t *testing.T) {
	t.Parallel()
	for step := int32(1); ; step++ {
		b := newBench(t)
		var steps atomic.Int32
		var job *Job
		var sawWorker bool
		var err error
		worker := b.worker()
		worker.Store = spiedStore{b.Store, func() {
			if steps.Add(1) == step {
				if job, err = b.Add(orderFor("k"), 0); err == nil {
					sawWorker, err = b.WakeWorkers()
				}
			}
		}}
		b.start(worker)()
		must(t, err)
		switch {
		case job == nil && step == 1:
			t.Fatal("the worker took no step")
		case job == nil:
			return
		case sawWorker:
			// A scheduler that sees no worker starts one.
			b.want(job, Succeeded)
		}
	}
}

func TestLateJobRunsOnceOrExpires(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	perishable := orderFor("b")
	perishable.Expire = time.Hour
	late, expiring := b.add(orderFor("a"), time.Hour), b.add(perishable, time.Hour)
	asleep := make(chan struct{}, 1)
	var launches atomic.Int32
	worker := b.worker()
	worker.Joined = func() { asleep <- struct{}{} }
	worker.Launch = func(assignment Assignment, started func()) error {
		launches.Add(1)
		return b.runAtOnce(assignment, started)
	}
	wait := b.start(worker)
	receive(t, asleep)
	b.advance(9 * time.Hour)
	_, err := b.WakeWorkers()
	must(t, err)
	wait()
	b.want(late, Succeeded)
	if b.want(expiring, Expired); launches.Load() != 1 {
		t.Errorf("%d runners were started, want 1", launches.Load())
	}
}

func TestJobWonByAnotherWorkerTakesNoSlot(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	contested, next := b.add(orderFor("a"), -time.Second), b.add(orderFor("b"), 0)
	rival, nextRan := make(chan func() error, 1), make(chan error, 1)
	worker := b.worker()
	worker.Launch = func(assignment Assignment, started func()) error {
		if assignment.Job == next.Order.ID {
			nextRan <- b.runAtOnce(assignment, started)
			return nil
		}
		succeed, err := b.begin(assignment.Job, state.NewRunID())
		rival <- succeed
		return errors.Join(err, b.runAtOnce(assignment, started))
	}
	wait := b.start(worker)
	must(t, receive(t, nextRan))
	b.want(contested, Running)
	must(t, receive(t, rival)())
	wait()
}

func TestRunnerThatKeepsComingBackIsNotStartedInALoop(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	job := b.add(orderFor("k"), 0)
	launches, began := 0, time.Now()
	worker := b.worker()
	worker.Launch = func(assignment Assignment, started func()) error {
		if launches++; launches < 10 {
			return nil
		}
		return b.runAtOnce(assignment, started)
	}
	b.start(worker)()
	if b.want(job, Succeeded); time.Since(began) < 500*time.Millisecond {
		t.Errorf("ten runners were started within %s", time.Since(began))
	}
}

// hauntedStore lists an entry that has no job and cannot be removed.
type hauntedStore struct{ state.Store }

func (hauntedStore) Due() ([]state.Entry, time.Duration, error) {
	return []state.Entry{{Job: "gh0st", Due: time.Unix(1, 0)}}, state.Forever, nil
}

func TestEntryThatCannotBeRemovedDoesNotKeepTheWorker(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	worker := b.worker()
	worker.Store = hauntedStore{b.Store}
	b.start(worker)()
	if live, err := b.Workers(); len(live) > 0 || err != nil {
		t.Errorf("the roster still lists %v (%v)", live, err)
	}
}

// failingStore cannot list its agenda the first time.
type failingStore struct {
	state.Store
	recovered *atomic.Bool
}

func (s failingStore) Due() ([]state.Entry, time.Duration, error) {
	if !s.recovered.Swap(true) {
		return nil, state.Forever, state.ErrUnavailable
	}
	return s.Store.Due()
}

func TestWorkerDoesNotTakeAFaultForAnEmptyQueue(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	job := b.add(orderFor("k"), 0)
	var warning error
	worker := b.worker()
	worker.Store, worker.Warn = failingStore{b.Store, &atomic.Bool{}}, func(err error) { warning = err }
	b.start(worker)()
	if b.want(job, Succeeded); !errors.Is(warning, state.ErrUnavailable) {
		t.Errorf("the warning was %v", warning)
	}
}

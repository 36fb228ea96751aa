package e2e

import (
	"fmt"
	"testing"
	"time"
)

func TestRacingDeferredCallsLeaveOneJobAndSpareScheduledOnes(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	scheduled := s.schedule("--in", "1h", "--key", "k", "true")
	s.hold("holder", "--key", "k")
	var racers []*process
	for range 12 {
		racers = append(racers, s.start("run", "--defer", "--quiet", "--key", "k", "-c", "echo ran >>runs"))
	}
	for _, racer := range racers {
		racer.wait().exits(0).silently()
	}
	pending := s.pendingJobs()
	if len(pending) != 2 || pending[1].ID != scheduled {
		t.Fatalf("want one deferred job and %s, got %+v", scheduled, pending)
	}
	s.open("holder")
	s.guard("wait", pending[0].ID).exits(0)
	s.hasLines("runs", "ran")
}

func TestDeferredJobIsDueWhenAllowedAndYieldsToANewerRun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	call := func(word string) result {
		return s.guard("run", "--defer", "--replace", "--key", "k", "--cooldown", "1h", "-c", "echo "+word+" >>runs")
	}
	call("first").exits(0).silently()
	call("stale").exits(0, "deferred", "cooldown")
	if late := s.jobs()[0].DueAt.Sub(*s.status("k").RetryAt); late < 0 || late > time.Millisecond {
		t.Errorf("the job is due %s after the cooldown", late)
	}
	s.guard("reset", "k").exits(0)
	call("newer").exits(0).silently()
	s.untilWorkersLeave()
	s.hasLines("runs", "first", "newer")
}

func TestADeferredJobKeepsItsIDAndItsDependants(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.startWorker()
		s.hold("holder", "--key", "k")
		s.guard("run", "--defer", "--key", "k", "true").exits(0)
		id := s.jobs()[0].ID
		dependant := s.schedule("--after", id, "echo", "after")
		s.guard("run", "--defer", "--key", "k", "true").exits(0, "deferred as job "+id)
		s.open("holder")
		s.guard("wait", id, dependant).exits(0)
	})
}

func TestWaitForAKeyGoesOnToTheCallThatReplacesItsDeferredJob(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	call := []string{"run", "--defer", "--key", "k", "--cooldown", "1h"}
	s.guard(append(call, "true")...).exits(0)
	s.guard(append(call, "false")...).exits(0)
	id := s.jobs()[0].ID
	waiter := s.untilAwaiting(id, "wait", "k")
	s.guard(append(call, "--force", "false")...).exits(1)
	waiter.wait().exits(1)
	s.guard("wait", id).exits(75, "replaced by a call that was allowed")
}

func TestReplacedBurstRunsOnceAndAnEventDuringTheRunOnceMore(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	s.startWorker()
	event := func(n int, delay string) string {
		return s.schedule("--replace", "--in", delay, "--key", "k", "-c", fmt.Sprintf("echo %d >>runs; %s", n, gated("run")))
	}
	// On a loaded machine, a burst has gaps longer than any short delay.
	for n := 1; n < 20; n++ {
		event(n, "1h")
	}
	last := event(20, "300ms")
	s.untilExists("run.in")
	extra := event(21, "300ms")
	s.untilWaiting("k", 1)
	s.open("run")
	s.guard("wait", last, extra).exits(0)
	s.hasLines("runs", "20", "21")
	if pending := s.pendingJobs(); len(pending) > 0 {
		t.Errorf("still pending: %+v", pending)
	}
}

func TestRacingReplacementsLeaveExactlyOneJob(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	var racers []*process
	for range 20 {
		racers = append(racers, s.start("schedule", "--replace", "--in", "1h", "--key", "k", "true"))
	}
	for _, racer := range racers {
		racer.wait().exits(0)
	}
	if pending := s.pendingJobs(); len(pending) != 1 {
		t.Errorf("want one pending job, got %+v", pending)
	}
	if workers := s.backgroundWorkers(); len(workers) != 1 {
		t.Errorf("want one worker for all the racers:\n%s", s.workerLog())
	}
}

func TestWithNoStoreARefusalIsNotPassedOffAsDeferred(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.hold("a", "--key", "other", "--lock-file", "lock")
	s.write("file", "")
	s.ask("--state-dir file/state --on-store-error run --lock-file lock --defer").exits(125, "the store is unavailable")
}

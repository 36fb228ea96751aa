package e2e

import (
	"fmt"
	"strings"
	"testing"
)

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

func TestReplaceTouchesOnlyPendingJobsOfItsKey(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	first, second := s.storeJob("echo first >>runs", "--key", "k"), s.storeJob("echo second >>runs", "--key", "k")
	s.storeJob("echo other >>runs", "--key", "other")
	id := strings.TrimSpace(s.guard("schedule", "--no-worker", "--replace", "--in", "0", "--key", "k", "-c", "echo new >>runs").
		exits(0, "replaces "+first+", "+second).stdout)
	s.drainQueue("--workers", "1")
	s.hasLines("runs", "other", "new")
	s.guard("wait", first).exits(75, "cancelled", "replaced by job "+id)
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

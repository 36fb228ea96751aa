package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestDeferRunsAtOnceWhenAllowed(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard("run", "--defer", "-c", "echo now; exit 3").exits(3).prints("now\n").silently()
	if jobs := s.jobs(); len(jobs) > 0 {
		t.Errorf("jobs were stored: %+v", jobs)
	}
}

func TestDeferredCallsCollapseIntoTheLatest(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.hold("holder", "--key", "k")
	for n := range 5 {
		s.guard("run", "--defer", "--key", "k", "--on-rejected", "echo rejected >>runs", "-c", fmt.Sprintf("echo %d >>runs", n)).
			exits(0, "deferred as job", "busy").prints("")
	}
	jobs := s.jobs()
	if len(jobs) != 1 {
		t.Fatalf("want one job, got %+v", jobs)
	}
	s.open("holder")
	s.guard("wait", jobs[0].ID).exits(0)
	s.hasLines("runs", "4")
}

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
		return s.guard("run", "--defer", "--key", "k", "--cooldown", "1h", "-c", "echo "+word+" >>runs")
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

func TestCallDeferredDuringADeferredRunIsNotLost(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.hold("holder", "--key", "k")
	s.guard("run", "--defer", "--key", "k", "-c", gated("first")).exits(0, "deferred")
	s.open("holder")
	s.untilExists("first.in")
	s.guard("run", "--defer", "--key", "k", "-c", "echo second >>runs").exits(0, "deferred")
	s.open("first")
	s.untilWorkersLeave()
	s.hasLines("runs", "second")
}

func TestACallThatWaitedDoesNotWithdrawALaterOne(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.hold("holder", "--key", "k")
	old := s.start("run", "--defer", "--wait", "forever", "--key", "k", "-c", "echo old >>runs")
	s.untilWaiting("k", 1)
	s.guard("run", "--defer", "--key", "k", "-c", "echo new >>runs").exits(0, "deferred")
	id := s.jobs()[0].ID
	s.open("holder")
	old.wait().exits(0)
	s.guard("wait", id).exits(0)
	s.hasLines("runs", "old", "new")
}

func TestACallThatIsDeferredLateYieldsToALaterOne(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.hold("holder", "--key", "k")
	old := s.start("run", "--defer", "--wait", "1h", "--key", "k", "echo", "old")
	s.untilWaiting("k", 1)
	s.guard("run", "--defer", "--key", "k", "echo", "new").exits(0, "deferred")
	id := s.jobs()[0].ID
	// The waiter learns that its wait would be too long.
	s.guard("pause", "k", "--for", "2h").exits(0)
	s.open("holder")
	old.wait().exits(0, "deferred as job "+id)
	if jobs := s.jobs(); len(jobs) != 1 || jobs[0].Command != "echo new" || jobs[0].State != "pending" {
		t.Errorf("want only the later call, got %+v", jobs)
	}
}

func TestWaitingForADeferredJobThatIsReplacedSaysSo(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.hold("holder", "--key", "k")
	var r result
	// A wait that starts after the replacement rightly finds no such job.
	s.until("a wait sees its job replaced", func() bool {
		s.guard("run", "--defer", "--key", "k", "true").exits(0)
		waiter := s.start("wait", s.jobs()[0].ID)
		s.guard("status")
		s.guard("run", "--defer", "--key", "k", "true").exits(0)
		r = waiter.wait()
		return !strings.Contains(r.stderr, "lists the ids")
	})
	r.exits(75, "replaced by a later call")
}

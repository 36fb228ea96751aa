package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestRefusedJobHoldsNoWorkerAndKeepsItsTurn(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	worker := s.startWorker("--workers", "1")
	s.hold("holder", "--key", "k")
	refused := s.storeJob("echo job >>order", "--key", "k", "--on-rejected", "echo rejected >>order")
	s.untilWaiting("k", 1)
	newcomer := s.start("run", "--key", "k", "--wait", "forever", "-c", "echo newcomer >>order")
	s.untilWaiting("k", 2)

	other := s.storeJob("true", "--key", "other")
	worker.untilSays(other + " ended: succeeded")
	s.hasJobState(refused, "pending")
	if r := s.guard("jobs"); !strings.Contains(r.stdout, "waiting: busy") {
		t.Errorf("want the reason for the wait from %s", r)
	}
	s.open("holder")
	newcomer.wait().exits(0)
	s.hasLines("order", "job", "newcomer")
}

func TestJobsOfOneKeyRunOneByOneInOrder(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for _, name := range []string{"a", "b", "c", "d"} {
		s.storeJob("echo "+name+" >>runs; sleep 0.02; echo "+name+" >>runs", "--key", "k", "--cooldown", "30ms")
	}
	s.drainQueue()
	s.hasLines("runs", "a", "a", "b", "b", "c", "c", "d", "d")
	if history := s.history("k"); len(history) != 4 {
		t.Errorf("want four runs and no refusal, got %+v", history)
	}
}

func TestJobsShareTheSlotsOfTheirKey(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	var ids []string
	for _, name := range []string{"a", "b", "c"} {
		ids = append(ids, s.storeJob(gated(name), "--key", "k", "--concurrency", "2"))
	}
	s.startWorker()
	s.untilExists("a.in")
	s.untilExists("b.in")
	s.untilWaiting("k", 1)
	s.hasJobState(ids[2], "pending")
	s.open("b")
	s.untilExists("c.in")
}

func TestResumeAndResetWakeAWaitingJob(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.startWorker()
	s.guard("pause", "k").exits(0)
	for _, remedy := range []string{"resume", "reset"} {
		id := s.storeJob("true", "--key", "k", "--cooldown", "1h")
		s.untilWaiting("k", 1)
		s.guard(remedy, "k").exits(0)
		s.guard("wait", id).exits(0)
	}
}

func TestJobWaitsForItsLockFile(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard("run", "--key", "k", "true").exits(0)
	lock, err := os.Create(s.path("lock"))
	must(t, err)
	defer lock.Close()
	must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	id := s.schedule("--in", "0", "--key", "k", "--lock-file", "lock", "true")
	s.untilWaiting("k", 1)
	must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_UN))
	s.guard("wait", id).exits(0)
}

func TestJobGivesUpWhenItsWaitRunsOut(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.startWorker()
	s.hold("holder", "--key", "k")
	s.guard("wait", s.storeJob("true", "--key", "k", "--wait", "200ms", "--on-rejected", `echo "$GUARD_REASON" >>hook`)).
		exits(75, "failed", "--wait ran out (busy)")
	s.hasLines("hook", "busy")
	s.guard("wait", s.storeJob("true", "--key", "k", "--wait", "0", "--reject-exit", "9")).exits(9)

	patient := s.storeJob("true", "--key", "k")
	s.untilWaiting("k", 1)
	s.guard("wait", s.storeJob("true", "--key", "k", "--wait", "200ms")).exits(75, "--wait ran out")
	s.open("holder")
	s.guard("wait", patient).exits(0)

	s.guard("wait", s.storeJob("true", "--key", "k", "--cooldown", "2h", "--wait", "1h")).exits(75, "cooldown")
}

func TestJobExpiresIfItCannotStartInTime(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	unattended := s.storeJob("echo unattended >>runs", "--expire", "1ms")
	s.guard("wait", s.storeJob("echo awaited >>runs", "--expire", "1ms")).exits(75, "expired", "--expire")

	s.hold("holder", "--key", "k")
	refused := s.storeJob("echo refused >>runs", "--key", "k", "--expire", "500ms")
	s.storeJob("echo timely >>runs", "--expire", "1h")
	s.drainQueue().exits(0, "job "+unattended+" ended: expired", "job "+refused+" ended: expired")
	s.hasLines("runs", "timely")
	if waiting := s.status("k").Waiting; waiting != 0 {
		t.Errorf("%d still wait", waiting)
	}
}

func TestJobScheduledInsideARunOfItsKeyFollowsThatRun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	outer := s.start("run", "--key", "k", "--timeout", "1h", "-c", "guard schedule --in 0 --key k touch ran; "+gated("outer"))
	s.untilExists("outer.in")
	s.until("the job waits or is warned about", func() bool { return s.status("k").Waiting == 1 || strings.Contains(s.workerLog(), "warning") })
	s.open("outer")
	s.guard("wait", strings.TrimSpace(outer.wait().exits(0).stdout)).exits(0)
	if log := s.workerLog(); strings.Contains(log, "warning") {
		t.Error(log)
	}
}

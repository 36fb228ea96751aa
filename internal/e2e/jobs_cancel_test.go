package e2e

import (
	"strings"
	"syscall"
	"testing"

	"guard/internal/pid"
)

func TestCancelWithdrawsAPendingJobAndItsWorkerLeaves(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	id := s.schedule("--in", "1h", "true")
	waiter := s.start("wait", id)
	s.guard("cancel", "zzzzzz", id).exits(1, "no such job")
	waiter.wait().exits(75, "cancelled")
	s.guard("cancel", id).exits(0).silently()
	s.untilWorkersLeave()
}

func TestCancelTakesAJobOutOfItsKeysLine(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.startWorker()
	s.hold("holder", "--key", "k")
	id := s.storeJob("echo cancelled >>runs", "--key", "k")
	s.untilWaiting("k", 1)
	s.guard("cancel", id).exits(0)
	s.untilWaiting("k", 0)
	next := s.storeJob("echo next >>runs", "--key", "k")
	s.open("holder")
	s.guard("wait", next).exits(0)
	s.hasLines("runs", "next")
	s.guard("cancel", next).exits(1, "too late", "succeeded")
}

// storeJobWithAStubbornChild returns once the job and a child that ignores TERM are running.
func (s *sandbox) storeJobWithAStubbornChild(flags ...string) (id string, child pid.Identity) {
	s.t.Helper()
	s.write("child", "trap '' TERM; "+gated("child"))
	id = s.storeJob("sh child & "+gated("job"), append(flags, "--kill-after", "200ms")...)
	s.untilExists("job.in")
	return id, s.processIn("child.in")
}

func TestCancelStopsARunningJobWithItsDescendants(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.startWorker()
	id, child := s.storeJobWithAStubbornChild("--key", "k", "--retry", "5")
	behind := s.storeJob("touch ran", "--key", "k")
	s.guard("cancel", id, behind).exits(0).silently()
	if alive(child) || alive(s.processIn("job.in")) || s.exists("ran") {
		t.Error("something outlived the cancellation")
	}
	s.guard("wait", id).exits(128+int(syscall.SIGTERM), "cancelled")
	s.guard("run", "--key", "k", "--wait", "forever", "true").exits(0)
}

func TestCancelStopsAJobWhoseRunnerDied(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	worker := s.startWorker()
	id, child := s.with("TOKEN=hunter2").storeJobWithAStubbornChild()
	s.kill(pid.Of(worker.pid()))
	s.killRunner("job")
	s.guard("cancel", id).exits(0)
	s.hasJobState(id, "cancelled")
	if paths := s.stateFiles("", "hunter2"); len(paths) > 0 {
		t.Errorf("the environment is still in %q", paths)
	}
	if alive(child) || alive(s.processIn("job.in")) {
		t.Error("something outlived the cancellation")
	}
}

func TestCancelOutlastsARunnerThatDiesMeanwhile(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	s.startWorker()
	// The first TERM, from the runner, only disarms the trap.
	id := s.storeJob("trap 'trap - TERM; touch warned' TERM; "+gated("job"), "--kill-after", "1h")
	s.untilExists("job.in")
	canceller := s.start("cancel", id)
	s.untilExists("warned")
	s.killRunner("job")
	canceller.wait().exits(0)
	s.hasJobState(id, "cancelled")
}

func TestCancelEndsAJobBetweenItsAttempts(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.startWorker()
	id := s.storeJob("echo try >>runs; exit 3", "--retry", "1", "--retry-delay", "1h", "--verbose")
	s.until("the first attempt is over", func() bool { return strings.Contains(s.guard("logs", id).stdout, "attempt 2 follows") })
	s.guard("cancel", id).exits(0)
	s.hasJobState(id, "cancelled")
	s.hasLines("runs", "try")
}

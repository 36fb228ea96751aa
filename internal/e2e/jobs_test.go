package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"guard/internal/pid"
)

func TestPendingJobsWithNoWorkerAreWarnedOf(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	id := s.schedule("--no-worker", "--in", "1h", "true")
	waiter := s.start("wait", id)
	s.guard("jobs").exits(0, "no worker is running", "guard worker")
	waiter.untilSays("no worker is running")
	s.schedule("--in", "1h", "true")
	s.guard("jobs").exits(0).silently()
	s.kill(s.backgroundWorkers()[0])
	s.guard("jobs").exits(0, "no worker is running")
	s.schedule("--in", "1h", "true")
	s.guard("jobs").exits(0).silently()
}

func TestLogsFollowsAJobFromPendingToItsEnd(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		id := s.storeJob("echo before; " + gated("job") + "; head -c 200000 /dev/zero; printf '\\377'; exit 3")
		s.guard("logs", id).exits(0).prints("")
		follower := s.start("logs", "-f", id)
		s.startWorker()
		s.until("the first line is shown", func() bool { return follower.soFar().stdout == "before\n" })
		s.guard("logs", id).exits(0).prints("before\n")
		s.open("job")
		whole := "before\n" + strings.Repeat("\x00", 200000) + "\xff"
		follower.wait().exits(0).prints(whole)
		s.guard("logs", "-f", id).exits(0).prints(whole)
		s.guard("logs", "../x").exits(1, "no such job")
	})
}

func TestJobEndsThoughItLeavesADaemon(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("daemon", gated("daemon"))
	id := s.storeJob("sh daemon &")
	s.drainQueue()
	s.guard("logs", "-f", id).exits(0)
	s.guard("wait", id).exits(0)
	s.kill(s.processIn("daemon.in"))
}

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

func TestDamagedJobIsSetAsideAndTheOthersRun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	var damaged []string
	for _, content := range []string{"", `{"version":1,"state":"pen`, `{"version":1}`} {
		id := s.storeJob("echo damaged >>runs")
		must(t, os.WriteFile(s.jobRecordPath(id), []byte(content), 0o600))
		damaged = append(damaged, "job "+id+" cannot run, and was set aside")
		s.guard("wait", id).exits(125, "damaged")
	}
	must(t, os.Remove(s.jobRecordPath(s.storeJob("echo deleted >>runs"))))
	sound := s.storeJob("echo sound >>runs")
	if r := s.guard("jobs").exits(0, "damaged"); !strings.Contains(r.stdout, sound) {
		t.Errorf("want the sound job from %s", r)
	}
	s.drainQueue().exits(0, damaged...)
	s.hasLines("runs", "sound")
	s.guard("jobs").exits(0).silently()
}

func TestJobOfANewerFormatIsLeftUntouched(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	id := s.storeJob("echo newer >>runs", "--key", "k")
	path := s.jobRecordPath(id)
	data, err := os.ReadFile(path)
	must(t, err)
	newer := strings.Replace(string(data), fmt.Sprint(`"version":`, newestFormat), `"version":99`, 1)
	must(t, os.WriteFile(path, []byte(newer), 0o600))

	s.storeJob("echo sound >>runs", "--key", "k", "--replace")
	s.drainQueue().exits(0, "job "+id+" is skipped", "upgrade guard")
	s.guard("cancel", id).exits(125, "upgrade guard")
	s.guard("prune", "--idle", "0").exits(0)
	s.hasLines("runs", "sound")
	if data, _ := os.ReadFile(path); string(data) != newer {
		t.Errorf("the record became %s", data)
	}
}

func TestAnotherUsersJobsAreNeitherSeenNorRun(t *testing.T) {
	t.Parallel()
	const other = 54321
	s := newSandbox(t)
	asOther := s.asUser(other).guard
	must(t, os.Mkdir(s.stateDir, 0o700))
	must(t, os.Chown(s.stateDir, 0, other))
	must(t, os.Chmod(s.stateDir, 0o770))
	own := s.schedule("--no-worker", "--in", "0", "id", "-u")
	theirs := strings.TrimSpace(asOther("schedule", "--no-worker", "--in", "0", "id", "-u").exits(0).stdout)
	if r := s.drainQueue(); strings.Contains(r.stderr, theirs) || len(s.jobs()) != 1 {
		t.Fatalf("root met job %s: %s", theirs, r)
	}
	asOther("logs", own).exits(1, "no such job")
	asOther("worker", "--until-idle").exits(0)
	asOther("logs", theirs).exits(0).prints("54321\n")

	// A queue that someone else owns is not trusted, whatever its name.
	s.storeJob("touch ran")
	must(t, os.Chown(s.queueDir(), other, other))
	s.guard("worker", "--until-idle").exits(125, "must be yours")
	if s.exists("ran") {
		t.Error("the job ran")
	}
}

func TestAListingThatFindsAJobExpiredErasesItsEnvironment(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	id := s.with("TOKEN=hunter2").storeJob("true", "--expire", "1ms")
	s.until("the job expires", func() bool { return s.job(id).State == "expired" })
	if files := s.stateFiles("", "hunter2"); len(files) > 0 {
		t.Errorf("the environment is still in %q", files)
	}
}

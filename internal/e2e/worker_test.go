package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"guard/internal/pid"
)

func TestTenJobsOnAPoolOfTwoRunOnceEachInDueOrder(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	for range 10 {
		s.schedule("--no-worker", "--in", fmt.Sprintf("%dms", rand.N(1000)), "--key", fmt.Sprint(rand.Int()),
			"-c", `echo "+ $GUARD_JOB_ID" >>runs; sleep 0.15; echo - >>runs`)
	}
	s.drainQueue("--workers", "2")

	inside, starts := 0, map[string]int{}
	for _, line := range s.lines("runs") {
		if id, isStart := strings.CutPrefix(line, "+ "); !isStart {
			inside--
		} else if inside, starts[id] = inside+1, starts[id]+1; inside > 2 {
			t.Fatalf("more than two at a time:\n%s", s.read("runs"))
		}
	}
	jobs := s.jobs()
	for i, job := range jobs {
		if starts[job.ID] != 1 || job.StartedAt.Before(job.DueAt) {
			t.Errorf("%+v ran %d times", job, starts[job.ID])
		}
		if i > 0 && job.DueAt.After(jobs[i-1].DueAt) && job.StartedAt.Before(jobs[i-1].StartedAt) {
			t.Errorf("%+v overtook %+v", job, jobs[i-1])
		}
	}
	if len(jobs) != 10 {
		t.Errorf("%d jobs are listed", len(jobs))
	}
}

func TestPoolHasFourSlotsUnlessScheduleSaysOtherwise(t *testing.T) {
	slow(t)
	t.Parallel()
	for size, flags := range map[int][]string{4: nil, 2: {"--workers", "2"}} {
		s := newSandbox(t)
		var last string
		for n := range size + 1 {
			last = s.schedule(slices.Concat(flags, []string{"--in", "0", "-c", gated(fmt.Sprint(n))})...)
		}
		for n := range size {
			s.untilExists(fmt.Sprint(n, ".in"))
		}
		s.hasJobState(last, "pending")
		s.open("0")
		s.untilExists(fmt.Sprint(size, ".in"))
	}
}

func TestWorkerLogsEachJobAndOnTermTakesNoMore(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	running, next := s.storeJob(gated("job")+"; exit 3", "--key", "k"), s.storeJob("true")
	worker := s.startWorker("--workers", "1")
	worker.untilSays("accepted")
	// A terminal or a service manager signals the whole group.
	must(t, syscall.Kill(-worker.pid(), syscall.SIGTERM))
	worker.untilSays("taking no more")
	s.guard("jobs").exits(0, "no worker is running")
	s.open("job")
	want := `^\S+Z worker \d+ is ready, with a pool of 1
\S+ job ` + running + ` accepted \(key "k"\)
\S+ taking no more jobs; waiting for 1 running
\S+ job ` + running + ` ended: failed, exit status 3, after \d.*s
$`
	if r := worker.wait().exits(0).prints(""); !regexp.MustCompile(want).MatchString(r.stderr) {
		t.Errorf("the log is\n%s\nwant\n%s", r.stderr, want)
	}
	s.hasJobState(next, "pending")
}

func TestSecondSignalLeavesJobsToFinishByThemselves(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	id := s.storeJob(gated("job"))
	worker := s.startWorker()
	s.untilExists("job.in")
	worker.signal(syscall.SIGTERM)
	worker.untilSays("taking no more")
	worker.signal(syscall.SIGTERM)
	worker.wait().diesOf(syscall.SIGTERM)
	s.open("job")
	s.guard("wait", id).exits(0)
}

func TestWorkerThatSleptThroughTheDueTimeRunsTheJobOnce(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	id := s.schedule("--no-worker", "--in", "1s", "-c", "echo ran >>runs")
	due := s.job(id).DueAt
	worker := s.startWorker("--until-idle")
	// A worker that a loaded machine was slow to stop may be gone already.
	_ = worker.cmd.Process.Signal(syscall.SIGSTOP)
	s.until("the due time is well past", func() bool { return time.Since(due) > 200*time.Millisecond })
	_ = worker.cmd.Process.Signal(syscall.SIGCONT)
	worker.wait().exits(0)
	s.hasLines("runs", "ran")
}

func TestSoonerJobWakesASleepingWorker(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.schedule("--in", "1000d", "true")
	s.guard("wait", s.schedule("--in", "50ms", "true")).exits(0)
	if workers := s.backgroundWorkers(); len(workers) != 1 {
		t.Errorf("want one worker:\n%s", s.workerLog())
	}
}

func TestJobAddedAsTheWorkerLeavesStillRuns(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	const rounds = 20
	for n := range rounds {
		// Each round begins as the previous one's worker runs out of work.
		s.schedule("--in", "0", "-c", fmt.Sprintf("echo ran >>runs; : >%d", n))
		s.untilExists(fmt.Sprint(n))
	}
	s.untilWorkersLeave()
	if runs := len(s.lines("runs")); runs != rounds {
		t.Errorf("%d runs, want %d", runs, rounds)
	}
}

func TestWorkerLeavesWhenItsStateDirectoryIsDeleted(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	s.schedule("--no-worker", "--in", "1h", "true")
	worker := s.startWorker("--until-idle")
	must(t, os.Rename(s.stateDir, s.path("elsewhere")))
	worker.wait().exits(0)
	if s.exists("state") {
		t.Error("the worker made the directory again")
	}
}

func TestWorkerDoesNotStayForAnEntryWithNoJob(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for _, delay := range []string{"1h", "1000d"} {
		must(t, os.Remove(s.jobRecordPath(s.schedule("--no-worker", "--in", delay, "true"))))
	}
	must(t, os.MkdirAll(filepath.Join(s.queueDir(), "agenda", "2999-01-02", "15"), 0o700))
	id := s.schedule("--no-worker", "--in", "300ms", "true")
	s.drainQueue()
	s.hasJobState(id, "succeeded")
}

func TestWorkersDoNotPileUpWhenTheirFilesAreDeleted(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	deletePresences := func() { must(t, os.Rename(filepath.Join(s.queueDir(), "runs"), filepath.Join(t.TempDir(), "runs"))) }
	s.schedule("--in", "1h", "true")
	deletePresences()
	s.until("the worker is seen again", func() bool { return s.guard("jobs").stderr == "" })
	deletePresences()
	s.schedule("--in", "1h", "true")
	s.until("one worker is left", func() bool {
		return len(slices.DeleteFunc(s.backgroundWorkers(), func(worker pid.Identity) bool { return !alive(worker) })) == 1
	})
	s.guard("wait", s.schedule("--in", "0", "true")).exits(0)
}

func TestNoRunnerLingersForAJobThatWaitsBehindALongOne(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		var waiting []string
		for _, script := range []string{"true", "true", "true", gated("long"), "echo 1 >>order", "echo 2 >>order"} {
			waiting = append(waiting, s.schedule("--no-worker", "--in", "0", "--key", "k", "-c", script))
		}
		worker := s.startWorker("--until-idle")
		s.untilExists("long.in")
		s.until("only the long job has a runner", func() bool {
			return len(slices.DeleteFunc(pid.All(), func(p pid.Process) bool { return p.Parent != worker.pid() })) == 1
		})
		s.hasJobState(waiting[4], "pending")
		s.open("long")
		worker.wait().exits(0)
		s.hasLines("order", "1", "2")
	})
}

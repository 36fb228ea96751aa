package e2e

import (
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"guard/internal/pid"
)

func TestTwoWorkersTakeOverFromOneThatWasKilled(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	job := func(name string) string { return s.storeJob("echo " + name + " >>runs; " + gated(name)) }
	lives, orphaned, dies, pending := job("lives"), job("orphaned"), job("dies"), job("pending")
	first := s.startWorker("--workers", "3")
	for _, name := range []string{"lives", "orphaned", "dies"} {
		s.untilExists(name + ".in")
	}
	s.kill(pid.Of(first.pid()))
	s.killRunner("orphaned")
	s.killRunner("dies")
	s.kill(s.processIn("dies.in"))

	workers := []*process{s.startWorker("--until-idle"), s.startWorker("--until-idle")}
	s.untilExists("pending.in")
	s.guard("wait", dies).exits(125, "interrupted", "not repeated")
	s.hasJobState(lives, "running")
	s.hasJobState(orphaned, "running")
	for _, name := range []string{"lives", "orphaned", "pending"} {
		s.open(name)
	}
	for _, worker := range workers {
		worker.wait().exits(0)
	}
	s.guard("wait", lives, pending).exits(0)
	// Its command ran to the end, but nobody was there to see the status.
	s.hasJobState(orphaned, "interrupted")
	if runs := slices.Sorted(slices.Values(s.lines("runs"))); !slices.Equal(runs, []string{"dies", "lives", "orphaned", "pending"}) {
		t.Errorf("ran %q", runs)
	}
}

func TestSeveralWorkersShareTheJobsAndLogEachOnce(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	var workers []*process
	for range 3 {
		workers = append(workers, s.startWorker("--workers", "1"))
	}
	names := []string{"a", "b", "c"}
	var ids []string
	for _, name := range names {
		ids = append(ids, s.storeJob(gated(name)))
	}
	for _, name := range names {
		s.untilExists(name + ".in")
	}
	for _, name := range names {
		s.open(name)
	}
	log := ""
	for _, worker := range workers {
		worker.signal(syscall.SIGTERM)
		log += worker.wait().exits(0).stderr
	}
	for _, id := range ids {
		if strings.Count(log, id+" accepted") != 1 || strings.Count(log, id+" ended: succeeded") != 1 {
			t.Errorf("want job %s accepted and ended once in:\n%s", id, log)
		}
	}
}

// killWorkerAmidJobs kills a worker at a random instant after it first takes a job, and perhaps its runners too.
func (s *sandbox) killWorkerAmidJobs(worker *process, withRunners bool) {
	s.until("the worker takes a job or leaves", func() bool { return !worker.running() || strings.Contains(worker.soFar().stderr, "accepted") })
	time.Sleep(rand.N(10 * time.Millisecond))
	// While it is stopped it reaps no child, so their pids cannot pass to other processes.
	if worker.cmd.Process.Signal(syscall.SIGSTOP) == nil && withRunners {
		for _, child := range pid.All() {
			if child.Parent == worker.pid() {
				_ = syscall.Kill(child.PID, syscall.SIGKILL)
			}
		}
	}
	_ = worker.cmd.Process.Signal(os.Kill)
	worker.wait()
}

func TestNoJobIsLostOrRepeatedWhateverIsKilledWhen(t *testing.T) {
	slow(t)
	t.Parallel()
	for name, withRunners := range map[string]bool{"workers": false, "workers and runners": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			for n := range 40 {
				s.storeJob(`echo "$GUARD_JOB_ID" >>runs`, "--key", string(rune('a'+n%8)))
			}
			for round := 0; round < 10 && len(s.pendingJobs()) > 0; round++ {
				first, second := s.start("worker", "--until-idle", "--workers", "2"), s.start("worker", "--until-idle", "--workers", "2")
				s.killWorkerAmidJobs(first, withRunners)
				s.killWorkerAmidJobs(second, withRunners)
			}
			s.drainQueue()
			for _, job := range s.jobs() {
				runs := strings.Count(s.read("runs"), job.ID+"\n")
				if ran, died := job.State == "succeeded" && runs == 1, job.State == "interrupted" && runs <= 1 && withRunners; !ran && !died {
					t.Errorf("job %s is %s after %d runs", job.ID, job.State, runs)
				}
			}
			if len(s.jobs()) != 40 {
				t.Errorf("%d jobs are left of 40", len(s.jobs()))
			}
		})
	}
}

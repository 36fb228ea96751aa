package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"guard/internal/pid"
)

func TestDependantOutlivesTheDeathOfEveryGuard(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		worker := s.startWorker()
		running := s.schedule("--in", "0", "gate", "running")
		pending := s.schedule("--in", "1h", "true")
		last := s.schedule("--after", running, "--after", pending, "-c", "echo last >>runs")
		s.untilExists("running.in")
		worker.crash()
		s.open("running")
		s.guard("wait", running).exits(0)
		s.guard("prune", "--idle", "0").exits(0)
		s.guard("reschedule", pending, "--in", "0").exits(0)
		s.drainQueue()
		s.guard("wait", last).exits(0)
		s.hasLines("runs", "last")
	})
}

func TestRescheduleRacingAStartOrACancelGivesOneRunOrNone(t *testing.T) {
	slow(t)
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		s.startWorker("--workers", "30")
		for round := range 12 {
			key := fmt.Sprint("k", round)
			// A job that starts runs until the end of the round, so that it is never stored anew as one that has ended.
			id := s.schedule("--key", key, "--in", "1h", "-c", "echo $GUARD_JOB_ID >>runs; exec gate "+key)
			racers := []*process{s.start("reschedule", id, "--in", "0"), s.start("reschedule", id, "--in", fmt.Sprint(round*2, "ms")), s.start("reschedule", id, "--in", "1h")}
			if round%2 == 1 {
				racers = append(racers, s.start("cancel", id))
			}
			for _, racer := range racers {
				if r := racer.wait(); r.status > 1 {
					t.Fatal(r)
				}
			}
			if round%2 == 1 {
				s.hasJobState(id, "cancelled")
			} else {
				s.guard("reschedule", id, "--in", "0")
				s.untilExists(key + ".in")
			}
			s.guard("cancel", key)
		}
		runs := s.lines("runs")
		if len(slices.Compact(slices.Sorted(slices.Values(runs)))) != len(runs) {
			t.Errorf("a job ran twice: %q", runs)
		}
	})
}

func TestCancelEndsAJobWhoseGuardIsStopped(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		s.startWorker()
		id := s.schedule("--in", "0", "sh", "-c", gated("job"))
		s.untilExists("job.in")
		command := s.processIn("job.in")
		process, err := pid.Lookup(command.PID)
		must(t, err)
		s.sendSignal(process.Parent, syscall.SIGSTOP)
		s.untilStopped(process.Parent)
		s.guard("cancel", id).exits(0)
		s.areDead(command)
		s.hasJobState(id, "cancelled")
	})
}

func TestStoppedWorkerIsReportedAndHoldsUpNobody(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	worker, holder := s.startWorker(), s.hold("holder", "--key", "k")
	inLine := s.schedule("--in", "0", "--key", "k", "true")
	s.untilWaiting("k", 1)
	worker.signal(syscall.SIGSTOP)
	s.untilStopped(worker.pid())
	defer worker.signal(syscall.SIGCONT)
	s.open("holder")
	holder.wait().exits(0)
	s.ask("").exits(0)
	stopped := fmt.Sprintf("the worker with pid %d is stopped", worker.pid())
	s.guard("jobs").exits(0, stopped)
	other := s.guard("schedule", "-q", "--in", "0", "true").exits(0, stopped)
	s.guard("wait", inLine, strings.TrimSpace(other.stdout)).exits(0)
}

func TestRefusalNamesTheDueJobAheadAndUntilWhen(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.startWorker()
		s.ask("").exits(0)
		id := s.schedule("--in", "0", "--key", "k", "--cooldown", "6h", "true")
		s.untilWaiting("k", 1)
		s.ask("").exits(75, "job "+id, "until")
	})
}

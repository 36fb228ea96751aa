package e2e

import (
	"syscall"
	"testing"
)

// countsTerms is a command that survives TERM, and writes a line to the file "terms" for each.
var countsTerms = "trap 'echo TERM >>terms' TERM; " + gated("job")

func TestAnOrphanGetsOneTermHoweverManyWaitForIt(t *testing.T) {
	t.Parallel()
	slow(t)
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		guard := s.start(onKey("--timeout 1h --kill-after forever", "sh", "-c", countsTerms)...)
		job := s.processIn("job.in")
		s.untilHolds("k", job)
		guard.crash()
		if s.redis != nil {
			// The command dies with its guard, and the lease outlasts both.
			s.untilDead(job)
			s.guard("wait", "--timeout", "100ms", "k").exits(124)
			s.hasLines("terms")
			return
		}
		s.age("k", oneDay)
		waits := s.start("wait", "k")
		s.untilExists("terms")
		s.guard("wait", "--timeout", "300ms", "k").exits(124)
		s.ask("--wait 300ms").exits(75, "busy")
		s.hasLines("terms", "TERM")
		s.open("job")
		waits.wait().exits(124)
	})
}

func TestAHookHoldsTheKeyAfterItsGuardIsKilled(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.write("hook", "#!/bin/sh\ngate child; true")
		guard := s.start("run", "--key", "k", "--lease", "3s", "--lock-file", "lock", "--on-success", "./hook", "true")
		child := s.processIn("child.in")
		guard.crash()
		if s.redis == nil {
			s.ask("").exits(75, "busy")
			s.guard("run", "--key", "other", "--lock-file", "lock", "true").exits(75, "lock file")
			s.open("child")
		}
		s.untilDead(child)
		s.ask("--wait forever").exits(0)
		if first := s.history("k")[0]; first.Outcome != "succeeded" {
			s.t.Fatalf("the run's result is %+v", first)
		}
	})
}

func TestAWaiterEnforcesTheTimeoutOfAnOrphanedHook(t *testing.T) {
	t.Parallel()
	slow(t)
	s := newSandbox(t)
	s.write("hook", "#!/bin/sh\nkill -KILL $PPID; "+gated("hook"))
	guard := s.hold("job", "--key", "k", "--signal", "CONT", "--hook-timeout", "2s", "--kill-after", "1h", "--on-success", "./hook")
	// This caller has seen only the command, which has no deadline.
	waiter := s.start(onKey("--wait forever", "true")...)
	s.untilWaiting("k", 1)
	s.open("job")
	guard.wait().diesOf(syscall.SIGKILL)
	hook := s.processIn("hook.in")
	waiter.wait().exits(0)
	s.areDead(hook)
	s.hasHistory("k", "succeeded 0", "succeeded 0")
}

func TestANewerCallStopsNothingWhileAStrangerHasItsLockFile(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.hold("stranger", "--key", "other", "--lock-file", "theirs")
		old := s.hold("old", "--key", "k", "--lock-file", "ours")
		const flags = "--cancel-in-progress --lock-file ./ours --lock-file theirs"
		s.ask(flags).exits(75, "lock file", "theirs")
		s.ask(flags+" --dry-run").exits(75, "lock file", "theirs")
		newer := s.start(onKey(flags+" --wait forever", "true")...)
		s.untilWaiting("k", 1)
		s.areAlive(s.processIn("old.in"))
		s.open("stranger")
		newer.wait().exits(0)
		old.wait().diesOf(syscall.SIGTERM)
	})
}

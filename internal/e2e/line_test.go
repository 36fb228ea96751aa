package e2e

import (
	"syscall"
	"testing"

	"guard/internal/testkit/redistest"
)

func (s *sandbox) stopProcess(p *process) {
	s.t.Helper()
	p.signal(syscall.SIGSTOP)
	s.untilStopped(p.pid())
}

func TestAStoppedWaiterHoldsUpNobodyAndKeepsItsTurn(t *testing.T) {
	slow(t)
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		// With this lease, Redis would keep the stopped waiter for longer than the test waits.
		s.hold("first", "--key", "k")
		stopped, behind := s.lineUp(1, "--lease 10m"), s.lineUp(2, "")
		s.stopProcess(stopped)
		s.open("first")
		s.ranInOrder("2", behind)
		s.ask("").exits(0).silently()
		s.ask("--wait forever").exits(0).silently()
		stopped.signal(syscall.SIGCONT)
		s.ranInOrder("2 1", stopped)
	})
}

func TestAResumeReachesAWaiterThatPassedAStoppedOne(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.guard("pause", "k").exits(0)
		first := s.lineUp(1, "")
		s.stopProcess(first)
		second := s.lineUp(2, "")
		first.signal(syscall.SIGCONT)
		s.guard("resume", "k").exits(0)
		first.wait().exits(0)
		second.wait().exits(0)
	})
}

func TestWaitersWaitOutARedisOutageAndNeverFallBack(t *testing.T) {
	slow(t)
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	f.near.guard("pause", "k").exits(0)
	var line []*process
	for n, fallback := range []string{"run", "local"} {
		line = append(line, f.far.lineUp(n+1, "--lease 2s --on-store-error "+fallback))
	}
	f.proxy.Cut()
	for _, waiter := range line {
		waiter.untilSays("still waiting")
	}
	f.near.untilWaiting("k", 0)
	f.proxy.Restore()
	f.near.untilWaiting("k", 2)
	f.near.hasLines("order")
	f.near.guard("resume", "k").exits(0)
	for _, waiter := range line {
		waiter.wait().exits(0).inOneLine()
	}
}

// The lease is so long that only the signal or the deadline can end these calls within the test's patience.
func TestAWaiterObeysSignalsAndItsDeadlineWhileRedisIsSilent(t *testing.T) {
	slow(t)
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	f.near.hold("first", "--key", "k")
	patient := f.far.lineUp(1, "--lease 10m --on-store-error run --and-key a --and-key b")
	hurried := f.far.lineUp(2, "--lease 10m --on-store-error run --wait 5s")
	f.proxy.Blackhole()
	hurried.wait().exits(75, "busy")
	patient.signal(syscall.SIGTERM)
	patient.wait().diesOf(syscall.SIGTERM)
	f.near.hasLines("order")
}

func TestAShortWaitStillFallsBackFromARedisThatIsDown(t *testing.T) {
	slow(t)
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	f.proxy.Blackhole()
	f.far.guard(onKey("--wait 10ms --on-store-error run", "echo", "ran")...).exits(0, "unavailable").prints("ran\n")
}

func TestKeysInDifferentSlotsOfAClusterAreAMistake(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t).hostOn(redistest.NewCluster(t, redistest.Options{}).URL())
	for _, flags := range []string{"", "--wait forever", "--on-store-error run", "--dry-run"} {
		s.guard(onKey("--and-key other "+flags, "touch", "ran")...).exits(125, "different slots", "nest").inOneLine()
	}
	s.guard("schedule", "--key", "k", "--and-key", "other", "--in", "1h", "true").exits(125, "different slots").prints("")
	if s.exists("ran") || len(s.keys())+len(s.jobs()) > 0 {
		t.Error("the call had an effect")
	}
}

func TestAHoldersBoundAndSlotsOutlastDamageToTheRecord(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.hold("wide", "--key", "k", "--concurrency", "3", "--slots", "2")
		s.untilHolds("k", s.processIn("wide.in"))
		s.editRecord("k", func(string) string { return "damaged" })
		s.ask("--concurrency unlimited --slots 2").exits(75, "damaged", "busy")
		s.guard(onKey("--concurrency unlimited", "printenv", "GUARD_SLOT")...).exits(0).prints("2\n")
	})
}

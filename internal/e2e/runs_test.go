package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"guard/internal/testkit/redistest"
)

const mebibyte = 1 << 20

// tree leaves a process in a session of its own that has lost its parent, and stays until it is stopped.
const tree = `(perl -MPOSIX -e 'setsid; exec @ARGV' gate stray &); gate main`

func TestALogKeepsTheLastMebibyteOfAnyBytesAndGoesWithItsKey(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		s.sh("head -c 3000000 /dev/urandom >data").exits(0)
		data := s.read("data")
		s.guard(onKey("--log", "cat", "data")...).exits(0).silently().prints(data)
		kept := s.guard("logs", "k").exits(0, "bytes of output were not kept").stdout
		if !strings.HasSuffix(data, kept) || len(kept) < mebibyte || len(kept) > mebibyte+mebibyte/2 {
			t.Errorf("the log has %d bytes, or the wrong ones", len(kept))
		}
		s.guard(onKey("--join", "head", "-c", fmt.Sprint(mebibyte), "data")...).exits(0)
		s.guard(onKey("--join --cooldown 1h", "head", "-c", fmt.Sprint(mebibyte), "data")...).exits(0).silently().prints(data[:mebibyte])

		s.guard("run", "-k", "brief", "--log", "--forget-after", "0", "echo", "fleeting").exits(0)
		s.guard("prune", "--idle", "0").exits(0)
		s.guard("logs", "brief").exits(1)
		must(t, os.Remove(s.path("data")))
		if strings.Contains(s.fingerprint(), "fleeting") {
			t.Error("the log has outlasted its key")
		}
	})
}

func TestTheLastFailedLogOutlastsItsEntryInTheHistory(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	id := strings.TrimSpace(s.guard(onKey("--log", "sh", "-c", "echo $GUARD_RUN_ID; exit 3")...).exits(3).stdout)
	must(t, os.Remove(strings.TrimSuffix(s.recordPath("k"), ".json")+".runs"))
	s.ask("--log").exits(0)
	s.hasHistory("k", "succeeded 0")
	s.guard("logs", "--failed", "k").exits(0).prints(id + "\n")
	s.guard("logs", id).exits(0).prints(id + "\n")
}

func TestALogIsPrivateInASharedDirectory(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	alice, bob := s.asUser(7001, 7000), s.asUser(7002, 7000)
	s.sh("mkdir state && chgrp 7000 state && chmod 2770 state").exits(0)
	alice.guard(onKey("--join", "echo", "hush")...).exits(0)
	alice.guard("logs", "k").exits(0).prints("hush\n")
	bob.guard("logs", "k").exits(125, "private").prints("").inOneLine()
	bob.guard(onKey("--join --cooldown 1h", "echo", "hush")...).exits(75, "input or user").prints("")
	bob.sh("(guard status k; guard history k; grep -rs hush state) | grep hush").prints("")
	bob.guard(onKey("--log", "echo", "mine")...).exits(0).silently()
	bob.guard("logs", "k").exits(0).prints("mine\n")
}

func TestASharedCommandOutlivesItsReaderItsDaemonsOutliveItAndTheGapIsSaid(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		s.sh(`guard run -k k --join -c 'echo first; head -c 500000 /dev/zero && echo last' | head -1`).silently().prints("first\n")
		if log := s.guard("logs", "k").exits(0).stdout; !strings.HasSuffix(log, "last\n") {
			t.Errorf("the log has %d bytes, and not the last", len(log))
		}
		s.sh(`guard run -k k --log -c 'echo early; (gate d; echo late) &' >out`).exits(0).silently()
		s.open("d")
		s.until("the daemon's line arrives", func() bool { return s.read("out") == "early\nlate\n" })
		s.guard("logs", "k").exits(0, "may be missing").prints("early\n")
	})
}

func TestALoggedCommandWritesOnAfterItsGuardIsKilled(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	p := s.start(onKey("--log", "sh", "-c", "echo before; gate a; echo after; echo error >&2")...)
	s.until("the log begins", func() bool { return s.guard("logs", "k").stdout == "before\n" })
	p.crash()
	s.open("a")
	s.guard("wait", "k")
	s.until("the caller has it all", func() bool { return p.soFar().stdout == "before\nafter\n" && p.soFar().stderr == "error\n" })
	s.guard("logs", "--failed", "k").exits(0, "may be missing").prints("before\n")
}

func TestALogThatRedisDoesNotTakeIsAWarning(t *testing.T) {
	slow(t)
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	p := f.far.start(onKey("--log --lease 1h", "sh", "-c", "gate a; head -c 5000000 /dev/zero; touch wrote; gate b; exit 3")...)
	f.far.untilExists("a.in")
	f.proxy.Blackhole()
	f.far.open("a")
	f.far.untilExists("wrote")
	f.proxy.Cut()
	f.far.open("b")
	p.untilSays("log was not kept")
	f.proxy.Restore()
	if r := p.wait().exits(3); len(r.stdout) != 5000000 {
		t.Errorf("the caller got %d bytes", len(r.stdout))
	}
	f.near.guard("logs", "k").exits(0, "may be missing")
}

func TestCancelStopsTheWholeTreeWhateverHasBecomeOfItsGuard(t *testing.T) {
	t.Parallel()
	for name, sig := range map[string]syscall.Signal{"running": 0, "stopped": syscall.SIGSTOP, "dead": syscall.SIGKILL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			p := s.start(onKey("", "sh", "-c", tree)...)
			main, stray := s.processIn("main.in"), s.processIn("stray.in")
			p.signal(sig)
			s.guard("cancel", "k").exits(0).silently()
			s.areDead(main, stray)
			s.ask("").exits(0)
			if history := s.history("k"); history[0].Reason != "cancelled" {
				t.Errorf("the history is %+v", history)
			}
		})
	}
}

func TestCancelAndWaitReachARunOnAnotherHost(t *testing.T) {
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	p := f.far.start(onKey("", "sh", "-c", "echo $GUARD_RUN_ID >id; "+tree)...)
	main, stray := f.far.processIn("main.in"), f.far.processIn("stray.in")
	waiting := f.near.start("wait", f.far.lines("id")[0])
	f.near.guard("cancel", "k").exits(0).silently()
	f.near.areDead(main, stray)
	p.wait().diesOf(syscall.SIGTERM)
	waiting.wait().exits(143, "cancelled")
}

func TestOfCallersThatRaceToCancelARunTheNewestWins(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		old := s.start(onKey("--kill-after forever", "sh", "-c", `trap 'gate cleanup; exit 9' TERM; gate a & wait`)...)
		s.untilExists("a.in")
		var last *process
		for i := range 3 {
			next := s.start(onKey("-v --cancel-in-progress", "echo", fmt.Sprint(i))...)
			next.untilSays("waiting")
			if last != nil {
				last.wait().exits(75).prints("")
			}
			last = next
		}
		s.open("cleanup")
		last.wait().exits(0).prints("2\n")
		old.wait().exits(9)
	})
}

func TestOneJoinerTakesOverFromALeaderThatLeavesNoResult(t *testing.T) {
	t.Parallel()
	for name, sig := range map[string]syscall.Signal{"interrupted": syscall.SIGTERM, "killed": syscall.SIGKILL} {
		for _, rule := range []string{"", "--cooldown 1h"} {
			t.Run(name+rule, func(t *testing.T) {
				t.Parallel()
				onBothStores(t, func(t *testing.T, s *sandbox) {
					flags := "-v --join --lease 3s " + rule
					if s.redis != nil && sig == syscall.SIGKILL {
						slow(t)
					}
					call := onKey(flags, "sh", "-c", "[ -e a.in ] || { echo half; gate a; exit; }; echo ran >>runs; echo token")
					leader := s.start(call...)
					s.untilExists("a.in")
					var joiners []*process
					for i := range 4 {
						joiners = append(joiners, s.start(call...))
						joiners[i].untilSays("waiting")
					}
					// This one wakes only when the run that took over is long past. It must have stopped before
					// the leader ends, or it could stop in the middle of an update, and keep the others out.
					s.stopProcess(joiners[3])
					leader.signal(sig)
					leader.wait()
					s.open("a")
					for _, joiner := range joiners {
						if joiner == joiners[3] {
							joiner.signal(syscall.SIGCONT)
						}
						joiner.wait().exits(0).prints("token\n")
					}
					s.hasLines("runs", "ran")
				})
			})
		}
	}
}

func TestTheNextCallEnforcesTheTimeoutOfAKilledGuard(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	p := s.start(onKey("--timeout 1h", "sh", "-c", "echo $$ >command; "+tree)...)
	main, stray := s.processIn("main.in"), s.processIn("stray.in")
	s.untilHolds("k", s.processIn("command"))
	p.crash()
	s.ask("").exits(75, "busy")
	s.areAlive(main, stray)
	s.age("k", 2*time.Hour)
	s.ask("").exits(0)
	s.areDead(main, stray)
	s.hasHistory("k", "timeout 124", "rejected busy", "succeeded 0")
}

func TestWhoeverAwaitsTheRunOfAKilledGuardEnforcesItsTimeout(t *testing.T) {
	t.Parallel()
	for name, await := range map[string]func(*sandbox){
		"a joiner takes over": func(s *sandbox) { s.guard(onKey("--join", "echo", "fresh")...).exits(0).prints("fresh\n") },
		"wait":                func(s *sandbox) { s.guard("wait", "--all", "--running").exits(124) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			p := s.start(onKey("--join --timeout 1h", "sh", "-c", "echo $$ >command; "+tree)...)
			main, stray := s.processIn("main.in"), s.processIn("stray.in")
			s.untilHolds("k", s.processIn("command"))
			p.crash()
			s.age("k", 2*time.Hour)
			await(s)
			s.areDead(main, stray)
		})
	}
}

func TestWaitEnforcesTheTimeoutOfAJobWhoseRunnerWasKilled(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	id := s.schedule("--key", "k", "--at", "now", "--timeout", "1h", "-c", gated("hung"))
	command := s.processIn("hung.in")
	s.untilHolds("k", command)
	s.killRunner("hung")
	s.age("k", 2*time.Hour)
	s.guard("wait", id).exits(124, "timed out")
	s.areDead(command)
	s.hasHistory("k", "timeout 124")
}

func TestAJoinerThatHasWaitedNeverFallsBackFromASilentRedis(t *testing.T) {
	slow(t)
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	f.near.hold("first", "--key", "k", "--join")
	joiner := f.far.start(onKey("-v --join --wait 5s --on-store-error run", "echo", "ran")...)
	joiner.untilSays("waiting")
	f.proxy.Blackhole()
	joiner.wait().exits(75, "busy").prints("")
}

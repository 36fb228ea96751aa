package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"guard/internal/pid"
	"guard/internal/testkit/redistest"
)

// inEachShell runs a test on both stores with each shell. Its start function begins a script.
func inEachShell(t *testing.T, test func(s *sandbox, start func(script string) *process)) {
	t.Helper()
	t.Parallel()
	for _, shell := range []string{"sh", "bash", "zsh"} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(shell); err != nil {
				t.Skip(shell, "is not installed")
			}
			onBothStores(t, func(_ *testing.T, s *sandbox) {
				test(s, func(script string) *process { return s.launch(s.command(shell, "-c", script)) })
			})
		})
	}
}

// holdSection starts a script that acquires key k, waits at the gate "section" in its own shell, and then does the rest.
func (s *sandbox) holdSection(flags, rest string) *process {
	s.t.Helper()
	script := s.startShell("guard acquire --key k " + flags + " || exit\n" + gated("section") + "\n" + rest)
	s.untilExists("section.in")
	return script
}

// keeperOf finds the process that holds a script's key.
func (s *sandbox) keeperOf(key string) pid.Identity {
	s.t.Helper()
	type holder struct {
		GuardPID int `json:"guard_pid"`
	}
	running := decoded[struct{ Running []holder }](s.guard("status", "--json", key)).Running
	if len(running) != 1 || !slices.Contains(pid.Arguments(running[0].GuardPID), "acquire") {
		s.t.Fatalf("no one keeper among %+v", running)
	}
	return pid.Of(running[0].GuardPID)
}

func TestSectionHoldsItsKeyUntilRelease(t *testing.T) {
	inEachShell(t, func(s *sandbox, start func(string) *process) {
		script := start(`guard acquire --key k || exit; ` + gated("in") + `; guard release --key k || exit; gate out; guard release --key k`)
		s.untilExists("in.in")
		s.ask("").exits(75, "busy")
		s.guard("release", "--key", "k").exits(1, "does not hold").inOneLine()
		s.sh("guard acquire --key k").exits(75, "busy").inOneLine()
		if running := s.status("k").Running; len(running) != 1 || running[0].PID != script.pid() {
			s.t.Fatalf("the holders are %+v, want the shell, %d", running, script.pid())
		}
		s.open("in")
		s.untilExists("out.in")
		s.lastRunWas("succeeded", 0)
		s.ask("").exits(0)
		s.open("out")
		script.wait().exits(1, "does not hold").prints("").inOneLine()
	})
}

func TestAcquireReturnsWhereverItIsCalled(t *testing.T) {
	inEachShell(t, func(s *sandbox, start func(string) *process) {
		for _, form := range []string{
			`out=$(guard acquire --key k); printf %s "$out"`,
			`out=$(guard acquire --key k --pid $$ 2>&1 3>&1 || echo failed); printf %s "$out"`,
			`guard acquire --key k 2>&1 | cat`,
			`echo input | guard acquire --key k`,
			`guard acquire --key k <&- >&- 2>&-`,
			`env FOO=1 nice timeout 100 guard acquire --key k`,
			`guard acquire --key k & wait $!`,
		} {
			start(form + "\nguard run --key k -q true; echo $?; guard release --key k").wait().exits(0).prints("75\n").silently()
		}
	})
}

func TestReleaseRecordsItsStatus(t *testing.T) {
	inEachShell(t, func(s *sandbox, start func(string) *process) {
		start(`guard acquire --key k; (exit 3); guard release --key k --exit $? || exit
			guard acquire --key k; (guard release --key k) || exit
			guard acquire --key k --failure-cooldown 1h; exec guard release --key k --exit 255`).wait().exits(0).silently()
		s.hasHistory("k", "failed 3", "succeeded 0", "failed 255")
		s.ask("--failure-cooldown 1h").exits(75, "cool")
	})
}

func TestEndWithoutReleaseFreesTheKeyAtOnce(t *testing.T) {
	inEachShell(t, func(s *sandbox, start func(string) *process) {
		start(`for i in 1 2 3; do (guard acquire --key k || exit; true) || exit; done`).wait().exits(0).silently()
		start(`guard acquire --key k --cooldown 1ms; exit 3`).wait().exits(3)
		s.hasHistory("k", "ended", "ended", "ended", "ended")
		s.ask("--cooldown 1h").exits(75, "cool")
		s.ask("--once-per day --failure-cooldown 1h").exits(0)
		s.hasHistory("k", "ended", "ended", "ended", "ended", "rejected cooldown", "succeeded 0")
	})
}

func TestParallelSubshellsTakeTurns(t *testing.T) {
	inEachShell(t, func(s *sandbox, start func(string) *process) {
		start(`for i in 1 2 3 4 5; do (
			guard acquire --key k --wait forever || exit
			echo in >>log; guard status k >/dev/null; echo out >>log
			guard release --key k; true
		) & done; wait`).wait().exits(0).silently()
		s.hasLines("log", slices.Repeat([]string{"in", "out"}, 5)...)
		s.hasHistory("k", slices.Repeat([]string{"succeeded 0"}, 5)...)
	})
}

func TestCancelSendsTheScriptTerm(t *testing.T) {
	inEachShell(t, func(s *sandbox, start func(string) *process) {
		script := start(`trap 'gate trap; guard release --key k --exit 9; echo released $?; exit 9' TERM
			guard acquire --key k; ` + gated("first"))
		s.untilExists("first.in")
		cancel := s.start("cancel", "k")
		s.untilExists("trap.in")
		s.ask("").exits(75, "busy")
		if !cancel.running() {
			s.t.Fatal("cancel returned while the script held the key")
		}
		s.open("trap")
		cancel.wait().exits(0)
		script.wait().exits(9).prints("released 0\n")

		script = start("guard acquire --key k; " + gated("second"))
		s.untilExists("second.in")
		s.guard("cancel", "k").exits(0)
		script.wait().diesOf(syscall.SIGTERM)
		s.hasHistory("k", "failed 9 cancelled", "rejected busy", "failed cancelled")
	})
}

func TestNewerCallSupersedesASection(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		script := s.holdSection("--cooldown 1h", "")
		s.sh("guard acquire --key k --cooldown 1h --cancel-in-progress && guard release --key k").exits(0)
		script.wait().diesOf(syscall.SIGTERM)
		if history := s.history("k"); len(history) != 2 || history[0].Outcome != "superseded" {
			s.t.Fatalf("the history is %+v", history)
		}
	})
}

func TestAcquireForAnotherProcess(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		other := s.startShell("exec gate other")
		s.untilExists("other.in")
		s.sh(`guard acquire --key k --pid $(cat other.in) && guard release --key k`).exits(1, "does not hold")
		s.ask("").exits(75, "busy")
		s.open("other")
		other.wait()
		s.ask("").exits(0)
		s.sh(`guard acquire --key k --pid $(cat other.in)`).exits(125, "no process").inOneLine()
		s.sh(`guard acquire --key k --pid 0`).exits(125, "--pid").inOneLine()
		s.sh(`guard acquire`).exits(125, "needs a key").inOneLine()
		s.sh(`guard release`).exits(125, "needs a key").inOneLine()
		s.sh(`guard release --key k --exit 256`).exits(125, "--exit").inOneLine()
	})
}

// An orphan's parent is init, which would never release the key.
func TestOrphanedAcquireIsRefused(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.sh(`(gate orphan; exec guard acquire --key k 2>said) &`).exits(0)
	orphan := s.processIn("orphan.in")
	s.open("orphan")
	s.untilDead(orphan)
	s.until("acquire explains", func() bool { return strings.Contains(s.read("said"), "--pid") })
	s.ask("").exits(0)
}

func TestAcquireWaits(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.hold("first", "--key", "k")
		s.sh("guard acquire --key k --wait 50ms -E 7 --reject-output no").exits(7, "busy").prints("no\n")
		const waits = `guard acquire --key k --limit 2/1h --wait forever`
		for _, sig := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGKILL} {
			for _, toGroup := range []bool{false, true} {
				if toGroup && sig == syscall.SIGKILL {
					continue // On Redis the place in line then lasts for a lease.
				}
				acquire, sign := s.start(strings.Fields(waits)[1:]...), 1
				if toGroup {
					sign = -1
				}
				s.untilWaiting("k", 1)
				s.sendSignal(sign*acquire.pid(), sig)
				acquire.wait().diesOf(sig).silently()
				if waiting := s.status("k").Waiting; sig != syscall.SIGKILL && waiting != 0 {
					s.t.Fatalf("after %v, %d wait", sig, waiting)
				}
				s.untilWaiting("k", 0)
			}
		}
		gone := s.startShell(waits + "; true")
		s.untilWaiting("k", 1)
		gone.crash()
		gone.untilSays("has ended")
		s.untilWaiting("k", 0)

		last := s.startShell(waits + " && guard release --key k")
		s.untilWaiting("k", 1)
		s.open("first")
		last.wait().exits(0).silently()
	})
}

func TestSecondAcquireDoesNotWaitForItself(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.sh("guard acquire --key k; guard acquire --key k --wait forever; exit $?").exits(125, "deadlock")
	})
}

func TestSectionWithSeveralKeysAndALockFile(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("flock"); err != nil {
		t.Skip("flock is not installed")
	}
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.sh(`for named in k other k other; do
			guard acquire --key k --lock-file lock --and-key other || exit
			flock -n lock true && exit 1
			guard run -q --key other true && exit 2
			guard release --key $named --exit 4 || exit
			flock -n lock true || exit 3
		done`).exits(0).silently()
		s.hasHistory("k", slices.Repeat([]string{"failed 4"}, 4)...)
		s.sh(`guard run --key k --and-key other true`).exits(0)
	})
}

func TestSectionFindsItsSlotInStatus(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.hold("first", "--key", "k", "--concurrency", "3")
		script := s.holdSection("--concurrency 3 --slots 2", "")
		type holder struct {
			PID   int
			Slots []int
		}
		running := decoded[struct{ Running []holder }](s.guard("status", "--json", "k")).Running
		if len(running) != 2 || running[1].PID != script.pid() || !slices.Equal(running[1].Slots, []int{1, 2}) {
			s.t.Fatalf("the holders are %+v, want %d in slots 1 and 2", running, script.pid())
		}
	})
}

func TestKeeperLeavesItsDirectoryButNotItsStore(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.with("GUARD_STATE_DIR=state").sh("guard acquire --key k && guard release --key k --exit 2").exits(0).silently()
	s.hasHistory("k", "failed 2")
}

func TestKilledScriptHasEnded(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		script := s.holdSection("--lock-file lock", "")
		keeper := s.keeperOf("k")
		waiter := s.start(onKey("--wait forever --lock-file lock", "true")...)
		s.untilWaiting("k", 1)
		script.crash()
		waiter.wait().exits(0)
		s.untilDead(keeper)
		s.hasHistory("k", "ended", "succeeded 0")
	})
}

func TestScriptKeepsItsKeysOnFilesWhenTheKeeperIsKilled(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	script := s.holdSection("--and-key other", "guard release --key k --exit 5; gate after")
	s.kill(s.keeperOf("k"))
	s.guard("run", "--key", "other", "true").exits(75, "busy")
	waiter := s.start(onKey("--wait forever --and-key other", "true")...)
	s.untilWaiting("k", 1)
	s.open("section")
	waiter.wait().exits(0)
	s.untilExists("after.in")
	s.hasHistory("k", "failed 5", "succeeded 0")
	s.open("after")
	script.wait().exits(0).silently()
}

func TestCancelReachesAScriptWhoseKeeperIsKilled(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	script := s.holdSection("", "")
	s.kill(s.keeperOf("k"))
	s.guard("cancel", "k").exits(0)
	script.wait().diesOf(syscall.SIGTERM)
	s.ask("").exits(0)
}

// A lock file, or a lease, goes with the keeper.
func TestScriptIsToldWhenItsKeeperTookItsLockAlong(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		flags := "--lock-file lock"
		if s.redis != nil {
			flags = ""
		}
		script := s.startShell(`trap 'guard release --key k --exit 9; exit' TERM; guard acquire --key k ` + flags + "; " + gated("section"))
		s.untilExists("section.in")
		s.kill(s.keeperOf("k"))
		script.wait()
		s.ask(flags).exits(0)
		s.hasHistory("k", "failed 9", "succeeded 0")
	})
}

func TestScriptAndKeeperKilledTogether(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		script := s.holdSection("--cooldown 1h", "")
		keeper := s.keeperOf("k")
		s.sendSignal(keeper.PID, syscall.SIGSTOP)
		s.untilStopped(keeper.PID)
		script.crash()
		s.kill(keeper)
		s.ask("--cooldown 1h").exits(75, "cool")
		s.ask("").exits(0)
		s.hasHistory("k", "ended", "rejected cooldown", "succeeded 0")
	})
}

func TestStoppedKeeperHoldsUpNobody(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		script := s.holdSection("", "guard release --key k")
		keeper := s.keeperOf("k")
		s.sendSignal(keeper.PID, syscall.SIGSTOP)
		s.untilStopped(keeper.PID)
		s.open("section")
		script.wait().exits(0)
		s.untilDead(keeper)
		s.hasHistory("k", "succeeded 0")
	})
}

func TestSectionInsideARun(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.write("script", "#!/bin/sh\ntrap 'guard run -q --key k true; guard release --key k --exit $?; exit' TERM\nguard acquire --key k\n"+gated("section"))
		outer := s.start("run", "--key", "outer", "--log", "--timeout", "1h", "--kill-after", "forever", "./script")
		s.untilExists("section.in")
		keeper := s.keeperOf("k")
		s.guard("cancel", "outer").exits(0)
		outer.wait()
		s.untilDead(keeper)
		s.hasHistory("k", "failed 75", "rejected busy")

		// A keeper that outlasts a run holds neither its slot nor its output.
		s.sh(`guard run --key outer --log -- guard acquire --key k --pid $$ | cat
			guard run --key outer true && guard release --key k`).exits(0).silently()
	})
}

func TestLostLeaseSendsTheScriptTerm(t *testing.T) {
	t.Parallel()
	slow(t)
	f := newRedisFleet(t, redistest.Options{})
	script := f.far.holdSection("--lease 3s", "")
	f.proxy.Cut()
	script.wait().diesOf(syscall.SIGTERM)
	f.near.ask("--wait forever").exits(0)
}

func TestSectionDuringAnOutage(t *testing.T) {
	t.Parallel()
	slow(t)
	f := newRedisFleet(t, redistest.Options{})
	f.proxy.Cut()
	f.far.sh("guard acquire --key k; exit $?").exits(125)
	f.far.sh("guard acquire --key k --on-store-error run && guard release --key k --on-store-error run").exits(0, "unguarded")

	script := f.far.holdSection("--on-store-error local", "guard release --key k --on-store-error local --exit 6")
	f.far.ask("--on-store-error local").exits(75, "busy")
	f.proxy.Restore()
	f.far.open("section")
	script.wait().exits(0)
	f.far.with("GUARD_REDIS").hasHistory("k", "failed 6", "rejected busy")
}

// commandAtWork is a foreground command that takes its time over TERM: it then waits at the gate "cleanup".
const commandAtWork = `sh -c 'trap "gate cleanup; exit 1" TERM; ` + "echo $$ >work.pid; mv work.pid work.in; " +
	`while [ -e work.in ] && [ ! -e work.open ]; do sleep 0.02; done'`

func TestKilledScriptKeepsItsKeyUntilItsCommandEnds(t *testing.T) {
	inEachShell(t, func(s *sandbox, start func(string) *process) {
		script := start("guard acquire --key k --lock-file lock || exit; gate work | cat; true")
		command := s.processIn("work.in")
		script.crash()
		s.ask("").exits(75, "busy")
		s.guard("run", "--key", "other", "--lock-file", "lock", "true").exits(75, "lock file")
		waiter := s.start(onKey("--wait forever", "true")...)
		s.untilWaiting("k", 1)
		s.open("work")
		waiter.wait().exits(0)
		s.areDead(command)
		s.hasHistory("k", "ended", "rejected busy", "succeeded 0")
	})
}

func TestCancelStopsTheScriptsCommandAndWaitsForIt(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string][]string{"cancel": {"cancel", "k"}, "newer call": onKey("--cancel-in-progress", "true"), "after a kill": {"cancel", "k"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			onBothStores(t, func(_ *testing.T, s *sandbox) {
				script := s.startShell("gate earlier & guard acquire --key k || exit; " + commandAtWork + "; touch went-on")
				earlier, command := s.processIn("earlier.in"), s.processIn("work.in")
				if name == "after a kill" {
					script.crash()
				}
				stopper := s.start(stop...)
				s.untilExists("cleanup.in")
				script.wait()
				s.ask("").exits(75, "busy")
				if !stopper.running() || s.exists("went-on") {
					s.t.Fatal("the stop ended before the command, or the script went on")
				}
				s.open("cleanup")
				stopper.wait().exits(0)
				s.areDead(command)
				s.areAlive(earlier)
			})
		})
	}
}

func TestBackgroundCommandsDoNotKeepTheKey(t *testing.T) {
	inEachShell(t, func(s *sandbox, start func(string) *process) {
		start("guard acquire --key k || exit; gate daemon & until [ -e daemon.in ]; do sleep 0.02; done; sleep 0.1; true").wait().exits(0)
		s.ask("").exits(0)
		s.areAlive(s.processIn("daemon.in"))

		// Nor do a script's siblings, which are orphans in its process group once their parent has gone.
		start(`for i in 1 2 3 4 5 6 7 8; do (guard acquire --key k --wait forever && echo $i >>turns; true) & sleep 0.01; done`).wait().exits(0)
		s.until("all have had their turn", func() bool { return len(s.lines("turns")) == 8 })
		s.ask("--wait forever").exits(0)
	})
}

// The holder's parent ends just before the holder, and nobody reaps it. The sibling that it leaves is waiting for the key.
func TestASiblingIsNotTakenForTheHoldersCommand(t *testing.T) {
	inEachShell(t, func(s *sandbox, start func(string) *process) {
		s.write("parent", `#!/bin/sh
			(guard acquire --key k || exit; touch held; until [ -e left ]; do sleep 0.005; done; sleep 0.005; true) &
			until [ -e held ]; do sleep 0.005; done; sleep 0.02
			(guard acquire --key k --wait forever && touch turn; true) &
			: >left`)
		script := start("./parent & exec sleep 1000")
		s.untilExists("turn")
		script.crash()
	})
}

func TestRedisReleaseWaitsOutAnOutage(t *testing.T) {
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	script := f.far.startShell("guard acquire --key k --once-per day || exit; gate work; guard release --key k --exit 0")
	f.near.untilExists("work.in")
	f.proxy.Cut()
	f.near.open("work")
	script.untilSays("still trying")
	f.proxy.Restore()
	script.wait().exits(0)
	f.near.ask("--once-per day").exits(75, "already succeeded")
}

func TestAnotherScriptCannotRelease(t *testing.T) {
	inEachShell(t, func(s *sandbox, start func(string) *process) {
		s.write("inner", "#!/bin/sh\ntrap 'guard release --key k; echo $?' EXIT\nguard acquire -q --key k\n")
		start(`guard acquire --key k; ./inner; guard run -q --key k true; echo $?
			( (timeout 100 guard release --key k; echo $?) | cat; true); guard run --key k true`).wait().exits(0, "does not hold").prints("1\n75\n0\n")
	})
}

func TestGuardDoesNotGuessAResultThatRulesNeed(t *testing.T) {
	t.Parallel()
	for _, rule := range []string{"--once-per day", "--failure-cooldown 1ms", "--expect-every 1d", "--and-key other --once-per day"} {
		t.Run(rule, func(t *testing.T) {
			t.Parallel()
			onBothStores(t, func(_ *testing.T, s *sandbox) {
				acquire := "guard acquire --key k --wait 1m " + rule + " || exit; "
				s.sh(acquire+"guard release --key k; exit $?").exits(125, "--exit", "counts as failed").inOneLine()
				s.sh(acquire + "true").exits(0)
				s.hasHistory("k", "failed unreported", "failed unreported")
				s.guard("status", "k").showsLines("last run failed .*no guard release --exit.*")
				s.guard("check", "k").exits(1)
				s.sh(acquire + "guard release --key k --exit 0").exits(0).silently()
				s.guard("check", "k").exits(0)
			})
		})
	}
}

func TestCancelSaysWhatToDoAboutAnInteractiveShell(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		shell := s.interactiveBash()
		shell.types("guard acquire --key k; echo status $?\n")
		shell.expect("status 0")
		s.guard("cancel", "k").exits(125, "ignores TERM", "guard release", fmt.Sprint("kill -KILL ", shell.pid())).inOneLine()
		s.ask("--cancel-in-progress").exits(75, "busy")
		shell.types("guard release --key k; echo then $?\n")
		shell.expect("then 0")
		s.hasHistory("k", "succeeded 0", "rejected busy")
	})
}

func TestCancelSaysThatAScriptGoesOn(t *testing.T) {
	t.Parallel()
	slow(t)
	s := newSandbox(t)
	s.startShell("trap 'gate trap; exit' TERM; guard acquire --key k; gate section")
	s.untilExists("section.in")
	cancel := s.start("cancel", "k")
	cancel.untilSays("goes on after TERM")
	s.open("trap")
	cancel.wait().exits(0)
}

package e2e

import (
	"slices"
	"strings"
	"testing"
)

func TestFourCallersGiveOneRunAndThreeRefusals(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	var callers []*process
	for range 4 {
		callers = append(callers, s.start("run", "--key", "k", "--", "sh", "-c", "echo ran >>runs; "+gated("k")))
	}
	s.untilExists("k.in")
	s.until("three are refused", func() bool {
		return len(slices.DeleteFunc(slices.Clone(callers), (*process).running)) == 3
	})
	s.guard("run", "--key", "other", "--", "echo", "free").exits(0).prints("free\n").silently()
	s.open("k")
	refused := 0
	for _, caller := range callers {
		if r := caller.wait(); r.status != 0 {
			r.exits(75, `"k"`, "busy", "pid")
			refused++
		}
	}
	if runs := len(s.lines("runs")); runs != 1 || refused != 3 {
		t.Errorf("%d runs and %d refusals, want 1 and 3", runs, refused)
	}
}

// callAtOnce starts that many callers together, and counts those that ran. The rest must have been refused for the reason.
func (s *sandbox) callAtOnce(callers int, reason string, args ...string) (ran int) {
	s.t.Helper()
	var started []*process
	for range callers {
		started = append(started, s.start(args...))
	}
	for _, caller := range started {
		if r := caller.wait(); r.status == 0 {
			r.silently()
			ran++
		} else {
			r.exits(75, "refused: "+reason)
		}
	}
	return ran
}

func TestFiftyRacersGetExactlyTheQuota(t *testing.T) {
	t.Parallel()
	// An hour, so that a slow machine cannot outlast the window.
	for reason, flags := range map[string]string{"limit": "--limit 5/1h", "rate": "--rate 1/1h --burst 5"} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			ran := s.callAtOnce(50, reason, onKey(flags+" --concurrency unlimited", "sh", "-c", "echo ran >>runs")...)
			if runs := len(s.lines("runs")); ran != 5 || runs != 5 {
				t.Errorf("%d callers exited 0 and %d commands ran, want 5", ran, runs)
			}
		})
	}
}

func TestTwoHundredWaitersAllRunWithNoOverlap(t *testing.T) {
	slow(t)
	t.Parallel()
	const waiters = 200
	s := newSandbox(t)
	holder := s.hold("first", "--key", "k")
	var line []*process
	for range waiters {
		line = append(line, s.start(onKey("--wait forever", "sh", "-c", "echo in >>log; sleep 0.001; echo out >>log")...))
	}
	s.untilWaiting("k", waiters)
	s.open("first")
	for _, caller := range append(line, holder) {
		caller.wait().exits(0).silently()
	}
	if log := s.read("log"); log != strings.Repeat("in\nout\n", waiters) {
		t.Errorf("runs overlapped or were lost:\n%s", log)
	}
	if left := s.stateFiles("/runs/", ""); len(left) > 0 {
		t.Errorf("presences were left behind: %v", left)
	}
}

func TestThreeSlotsHoldThreeAndAnyOfThemFreesAWaiter(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for _, name := range []string{"a", "b", "c"} {
		s.hold(name, "--key", "k", "--concurrency", "3")
	}
	s.ask("--concurrency 3").exits(75, "busy", "2 other runs")
	s.ask("--concurrency unlimited").exits(0)
	waiter := s.start(onKey("--concurrency 3 --wait forever", "true")...)
	s.untilWaiting("k", 1)
	s.open("b")
	waiter.wait().exits(0)
	s.ask("--limit 100/1h").exits(75, "busy")
}

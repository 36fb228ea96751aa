package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestCooldownStartsWhenTheRunEnds(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		s.guard(onKey("--cooldown 1h", "sleep", "0.05")...).exits(0)
		if status := s.status("k"); !status.RetryAt.Equal(status.Last.FinishedAt.Add(time.Hour)) {
			t.Errorf("allowed again at %s after a run that ended at %s", status.RetryAt, status.Last.FinishedAt)
		}
		s.age("k", 50*time.Minute)
		s.ask("--cooldown 1h").exits(75, "cooldown")
		s.age("k", 10*time.Minute)
		s.ask("--cooldown 1h").exits(0)
	})
}

func TestAWindowHasNoBurstAtItsEdge(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		call := onKey("--limit 5/1h --concurrency unlimited", "true")
		for _, step := range []struct {
			age           time.Duration
			callers, want int
		}{{0, 1, 1}, {50 * time.Minute, 6, 4}, {10*time.Minute + time.Second, 6, 1}, {50 * time.Minute, 6, 4}} {
			if step.age > 0 {
				s.age("k", step.age)
			}
			if ran := s.callAtOnce(step.callers, "limit", call...); ran != step.want {
				t.Fatalf("%d ran after another %s, want %d", ran, step.age, step.want)
			}
		}
	})
}

func TestWaitersKeepToEveryQuotaOnTheRealClock(t *testing.T) {
	slow(t)
	t.Parallel()
	const callers = 9
	onBothStores(t, func(t *testing.T, s *sandbox) {
		call := onKey("--limit 2/200ms --limit 4/700ms --rate 20/s --concurrency unlimited --wait forever", "true")
		if ran := s.callAtOnce(callers, "nothing", call...); ran != callers {
			t.Fatalf("%d ran, want %d", ran, callers)
		}
		runs := s.history("k")
		if len(runs) != callers {
			t.Fatalf("the history is %+v", runs)
		}
		for count, span := range map[int]time.Duration{1: 50 * time.Millisecond, 2: 200 * time.Millisecond, 4: 700 * time.Millisecond} {
			for i, run := range runs[count:] {
				if gap := run.At.Sub(runs[i].At); gap < span {
					t.Errorf("%d starts within %s, where %d in %s are allowed", count+1, gap, count, span)
				}
			}
		}
	})
}

func TestFourCallersGiveOneRunAndThreeRefusals(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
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
	})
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

func TestAnyTextIsAKeyOfItsOwn(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	keys := []string{
		"a/b", "a_b", "A/B", "../x", "../../x", "/", ".", "..", "a b", "-x", "*", "%s", "$(id)", `"'\`, "a\nb",
		"caf\u00e9", "cafe\u0301", "+15550100", strings.Repeat("é", 512), strings.Repeat("é", 511) + "e",
	}
	for _, key := range keys {
		s.guard("run", "--key", key, "--cooldown", "1h", "printenv", "GUARD_KEY").exits(0).prints(key + "\n")
	}
	var listed []string
	for _, status := range decoded[[]keyStatus](s.guard("status", "--json")) {
		if status.Reason == "cooldown" {
			listed = append(listed, status.Key)
		}
	}
	slices.Sort(listed)
	if slices.Sort(keys); !slices.Equal(listed, keys) {
		t.Errorf("cooling down: %q", listed)
	}
	if entries, _ := os.ReadDir(s.dir); len(entries) != 1 {
		t.Errorf("something was written beside the state directory: %v", entries)
	}
	s.guard("run", "--key", " a/b ", "--cooldown", "1h", "true").exits(75)
}

func TestAKeyCannotDriveTheTerminal(t *testing.T) {
	t.Parallel()
	s, call := newSandbox(t), []string{"run", "-k", "a\x1b[2J\nb\u202e", "--cooldown", "1h", "true"}
	s.guard(call...).exits(0)
	s.guard(call...).exits(75, `a\x1b[2J\nb\u202e`).inOneLine()
}

func TestABusyRefusalNamesTheHolderButNotItsArguments(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		s.write("job.sh", "#!/bin/sh\n"+gated("job")+"\n")
		holder := s.start(onKey("", "./job.sh", "--password=hunter2")...)
		s.untilExists("job.in")
		command := s.lines("job.in")[0]
		s.until("the command's pid is on record", func() bool { return fmt.Sprint(s.status("k").Running[0].PID) == command })
		refusal := s.ask("").exits(75, "busy", "job.sh", "pid "+command).inOneLine()
		s.ask("--limit 2/1h").exits(75, "busy")
		if strings.Contains(refusal.stderr+s.fingerprint(), "hunter2") {
			t.Error("an argument was shown or stored")
		}
		s.open("job")
		holder.wait().exits(0)
		s.ask("--limit 2/1h").exits(0)
	})
}

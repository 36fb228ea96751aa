package e2e

import (
	"testing"
	"time"
)

func TestAFirstRunNeedsNoSetUpAndTheSecondSaysWhyAndHowLong(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).with("GUARD_STATE_DIR")
	s.write("job.sh", "#!/bin/sh\necho done\n")
	call := []string{"run", "--key", "backup", "--cooldown", "1h", "--", "./job.sh"}
	s.guard(call...).exits(0).prints("done\n").silently()
	s.guard(call...).exits(75, `"backup"`, "cooldown of 1h", "allowed again in ").prints("").inOneLine()
	if !s.exists(".local/state/guard/keys") {
		t.Error("the state is not under ~/.local/state/guard")
	}
}

func TestCooldownStartsWhenTheRunEnds(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard(onKey("--cooldown 1h", "sleep", "0.05")...).exits(0)
	if status := s.status("k"); !status.RetryAt.Equal(status.Last.FinishedAt.Add(time.Hour)) {
		t.Errorf("allowed again at %s after a run that ended at %s", status.RetryAt, status.Last.FinishedAt)
	}
	s.age("k", 50*time.Minute)
	s.ask("--cooldown 1h").exits(75, "cooldown")
	s.age("k", 10*time.Minute)
	s.ask("--cooldown 1h").exits(0)
}

func TestFailureCooldownReplacesTheCooldown(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard(onKey("--cooldown 1h", "sh", "-c", "exit 3")...).exits(3).silently()
	s.ask("--cooldown 1h").exits(75, "cooldown of 1h after a failed run")
	s.ask("--cooldown 1h --failure-cooldown 2d").exits(75, "cooldown of 2d after a failed run")
	s.ask("--cooldown 1h --failure-cooldown 0").exits(0)
	s.ask("--cooldown 1h --failure-cooldown 0").exits(75, "cooldown of 1h;")
	s.ask("--failure-cooldown 1h").exits(0)
}

func TestAWindowHasNoBurstAtItsEdge(t *testing.T) {
	t.Parallel()
	s, call := newSandbox(t), onKey("--limit 5/1h --concurrency unlimited", "true")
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
}

func TestABucketAndAWindowStack(t *testing.T) {
	t.Parallel()
	const flags = "--rate 1/1h --burst 2 --limit 3/1d"
	s := newSandbox(t)
	s.ask(flags).exits(0)
	s.ask(flags).exits(0)
	s.ask(flags).exits(75, "rate of 1/1h")
	s.age("k", 5*time.Hour)
	s.ask(flags).exits(0)
	s.ask(flags).exits(75, "limit of 3/1d")
}

func TestWaitersKeepToEveryQuotaOnTheRealClock(t *testing.T) {
	slow(t)
	t.Parallel()
	const callers = 9
	s := newSandbox(t)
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
}

func TestAStampFromNextYearBlocksForOneSpanAtMost(t *testing.T) {
	t.Parallel()
	for reason, flags := range map[string]string{"cooldown": "--cooldown 1h", "limit": "--limit 1/1h", "rate": "--rate 1/1h"} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.ask(flags).exits(0)
			s.age("k", -365*24*time.Hour)
			s.ask(flags).exits(75, reason, "allowed again in 1h\n")
			s.age("k", time.Hour+time.Millisecond)
			s.ask(flags).exits(0)
		})
	}
}

func TestAWaiterOutwaitsAStampFromNextYear(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.ask("").exits(0)
	s.age("k", -365*24*time.Hour)
	s.ask("--cooldown 100ms --limit 1/100ms --rate 10/s --wait 1h").exits(0)
}

package rules

import (
	"testing"
	"time"
)

func TestCooldownCountsFromTheEnd(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name    string
		policy  Policy
		outcome Outcome
		wait    time.Duration
	}{
		{"success", cooled(minute, hour), Succeeded, minute},
		{"failure", cooled(minute, hour), Failed, hour},
		{"timeout", cooled(minute, hour), TimedOut, hour},
		{"a shorter failure cooldown replaces it", cooled(hour, minute), Failed, minute},
		{"a failure cooldown of zero", cooled(hour, 0), Failed, 0},
		{"only a failure cooldown", cooled(0, hour), Succeeded, 0},
		{"not started", cooled(hour, hour), Errored, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			k := newKey(t)
			id := k.starts(c.policy)
			k.at(day).ends(id, c.outcome)
			if c.wait > 0 {
				k.refuses(c.policy, Cooldown, c.wait)
				k.at(day+c.wait-1).refuses(c.policy, Cooldown, 1)
			}
			k.at(day + c.wait).starts(c.policy)
		})
	}
}

func TestASuccessEndsTheFailureCooldown(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), cooled(minute, day)
	k.runs(p, Failed)
	k.at(second).succeeds(DefaultPolicy(), 1)
	k.refuses(p, Cooldown, minute)
}

func TestOverlappingRunsEachKeepTheirCooldown(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), cooled(minute, hour)
	p.Concurrency = 2
	first, last := k.starts(p), k.starts(p)
	k.at(second).ends(first, Failed)
	k.at(2*second).ends(last, Succeeded)
	k.refuses(p, Cooldown, hour-second)
}

func TestFailuresCountInARow(t *testing.T) {
	t.Parallel()
	k := newKey(t)
	for i, outcome := range []Outcome{Failed, TimedOut, Errored, Succeeded, Failed} {
		k.runs(DefaultPolicy(), outcome)
		if want := []int{1, 2, 3, 0, 1}[i]; k.Failures != want {
			t.Errorf("%d failures after run %d, want %d", k.Failures, i, want)
		}
	}
}

func TestAFailureCooldownDoublesUpToItsMaximum(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), cooled(0, minute)
	p.FailureCooldownMax = 5 * minute
	for _, wait := range []time.Duration{minute, 2 * minute, 4 * minute, 5 * minute, 5 * minute} {
		k.runs(p, Failed)
		k.refuses(p, Cooldown, wait)
		k.now = k.now.Add(wait)
	}
	k.runs(p, Succeeded)
	k.runs(p, Failed)
	k.refuses(p, Cooldown, minute)
	k.Failures = 1 << 40
	k.refuses(p, Cooldown, 5*minute)
}

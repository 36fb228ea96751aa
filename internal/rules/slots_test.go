package rules

import "testing"

func TestACallIsJudgedByItsOwnConcurrencyAndByEachHolders(t *testing.T) {
	t.Parallel()
	k, two := newKey(t), Policy{Concurrency: 2}
	first := k.starts(two)
	k.refuses(DefaultPolicy(), Busy, unknown)
	k.starts(two)
	if d := k.refuses(two, Busy, unknown); len(d.Blockers) != 2 || d.Blockers[0].ID != first {
		t.Errorf("blocked by %+v", d.Blockers)
	}
	k.refuses(limited(), Busy, unknown)
	k.ends(first, Succeeded)
	k.starts(two)
}

func TestANewcomerCannotPassTheLine(t *testing.T) {
	t.Parallel()
	if d := newKey(t).ask(limited(), Behind); d.Reason != Busy {
		t.Errorf("behind a waiter: %+v", d)
	}
}

func TestABusyKeyIsKnownToOweACooldown(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), cooled(hour, minute)
	id := k.starts(p)
	if d := k.at(second).refuses(p, Busy, unknown); d.NotBefore.Sub(k.now) != minute {
		t.Errorf("while it runs, not before %s", d.NotBefore)
	}
	k.End(Result{Outcome: Failed, StartedAt: epoch, FinishedAt: k.now})
	k.Holder(id).Ended = true
	if d := k.at(51*second).refuses(p, Busy, unknown); d.NotBefore.Sub(k.now) != 10*second {
		t.Errorf("while its hook runs, not before %s", d.NotBefore)
	}
}

func TestPause(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), cooled(hour, hour)
	k.Pause = &Pause{Since: epoch, For: minute}
	k.refuses(p, Paused, minute)
	k.at(minute).succeeds(p, 1)

	k.Pause = &Pause{Since: k.now, For: minute}
	k.refuses(p, Paused, hour)

	k.Pause = &Pause{Since: k.now}
	k.at(1000*day).refuses(p, Paused, unknown)
	if _, bounded := k.NeededUntil(); bounded {
		t.Error("a key that is paused until resumed would be forgotten")
	}
}

func TestResetClearsTimedRulesButNotSlotsOrAPause(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), oncePer("day", "UTC")
	p.Cooldown, p.Rate, p.Burst, p.Limits = day, quota(1, day), 1, limited(quota(1, day)).Limits
	k.succeeds(p, 1)
	k.Reset()
	k.starts(p)
	k.Reset()
	k.refuses(p, Busy, unknown)
	k.Pause = &Pause{Since: k.now}
	k.Reset()
	k.refuses(p, Paused, unknown)
}

package rules

import (
	"fmt"
	"maps"
	"math/rand"
	"slices"
	"testing"
)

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
	k.Reset(k.now)
	k.starts(p)
	k.Reset(k.now)
	k.refuses(p, Busy, unknown)
	k.Pause = &Pause{Since: k.now}
	k.Reset(k.now)
	k.refuses(p, Paused, unknown)
}

func TestOnlyANestedCallPassesAHoldersBound(t *testing.T) {
	t.Parallel()
	k := newKey(t)
	writer := k.starts(DefaultPolicy())
	k.refuses(limited(), Busy, unknown)
	k.with(Demand{Inside: []string{writer}}).refuses(DefaultPolicy(), Busy, unknown)
	k.starts(limited())
	k.ends(writer, Succeeded)
	k.with(Demand{}).starts(limited())
}

func TestSlotsAndBoundsMatchANaiveModel(t *testing.T) {
	t.Parallel()
	forAllSeeds(t, func(random *rand.Rand) error {
		k := newKey(t)
		// The model is a row of seats, each empty or taken by a run, and the bound of each run.
		seats, bounds := make([]string, 1000), map[string]int{}
		leave := func(id string) {
			k.ends(id, Succeeded)
			delete(bounds, id)
			for slices.Contains(seats, id) {
				seats[slices.Index(seats, id)] = ""
			}
		}
		for step := range 100 {
			p, slots := Policy{Concurrency: pick(random, 1, 3, 4, 8, Unlimited, Unlimited)}, pick(random, 1, 1, 2, 3)
			if p.Concurrency == 1 {
				slots = 1
			}
			wanted := slots + len(slices.DeleteFunc(slices.Clone(seats), func(id string) bool { return id == "" }))
			isExceeded := func(bound int) bool { return bound != Unlimited && wanted > bound }
			fits := !isExceeded(p.Concurrency) && !slices.ContainsFunc(slices.Collect(maps.Values(bounds)), isExceeded)
			d := k.with(Demand{Slots: slots}).ask(p, First)
			if d.Allowed() != fits {
				return fmt.Errorf("step %d: %d slots of %d beside %+v: %+v", step, slots, p.Concurrency, k.Holders, d)
			}
			if !fits {
				// A waiter watches only the blockers, so no other end may let it in.
				others := k.reloaded().with(k.demand)
				others.Holders = slices.Clone(d.Blockers)
				if others.ask(p, First).Allowed() {
					return fmt.Errorf("step %d: %+v alone are not in the way", step, d.Blockers)
				}
				leave(pick(random, k.Holders...).ID)
				continue
			}
			id, lowest := k.starts(p), []int{}
			for range slots {
				free := slices.Index(seats, "")
				seats[free], lowest = id, append(lowest, free)
			}
			bounds[id] = p.Concurrency
			if !slices.Equal(k.Holder(id).Slots, lowest) {
				return fmt.Errorf("step %d: got the slots %v, want %v", step, k.Holder(id).Slots, lowest)
			}
		}
		return nil
	})
}

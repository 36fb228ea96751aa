package rules

import (
	"fmt"
	"math/rand"
	"reflect"
	"testing"
	"time"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.Intn(len(choices))] }

// randomQuotas sometimes asks for more starts than a key keeps unasked.
func randomQuotas(random *rand.Rand) Policy {
	p := limited()
	for range random.Intn(3) {
		p.Limits = append(p.Limits, quota(pick(random, 1, 3, 10, 120), pick(random, second, minute, 10*minute)))
	}
	if random.Intn(2) == 0 {
		p.Rate, p.Burst = quota(pick(random, 1, 4, 20), minute), pick(random, 1, 3, 10)
	}
	return p
}

func randomPolicy(random *rand.Rand) Policy {
	p := randomQuotas(random)
	p.Cooldown, p.FailureCooldown = pick(random, 0, 0, second, minute), pick(random, 0, 0, second, hour)
	if p.FailureCooldown == second {
		p.FailureCooldownMax = pick(random, 0, minute)
	}
	if random.Intn(5) == 0 {
		p.OncePer = oncePer(pick(random, "minute", "5m", "hour", "6h", "day"), "Europe/Berlin").OncePer
	}
	return p
}

func randomStep(random *rand.Rand) time.Duration {
	return pick(random, 0, 0, 0, time.Millisecond, 250*time.Millisecond, second, second, 3*second, 15*second)
}

// charge is a start, and what it cost.
type charge struct {
	at   time.Time
	cost int
}

// randomCost is one that can fit the policy.
func randomCost(random *rand.Rand, p Policy) int {
	cost := pick(random, 1, 1, 1, 2, 7, 50)
	for _, limit := range p.Limits {
		cost = min(cost, limit.Count)
	}
	if p.HasRate() {
		cost = min(cost, p.Burst)
	}
	return cost
}

// naivelyAllows judges quotas from the list of every start ever made.
func naivelyAllows(p Policy, cost int, starts []charge, now time.Time) bool {
	for _, limit := range p.Limits {
		spent := 0
		for _, start := range starts {
			if now.Sub(start.at) < limit.Per {
				spent += start.cost
			}
		}
		if spent+cost > limit.Count {
			return false
		}
	}
	if !p.HasRate() {
		return true
	}
	price := p.Rate.Per / time.Duration(p.Rate.Count)
	capacity := price * time.Duration(p.Burst)
	credit, last := capacity, epoch
	for _, start := range starts {
		credit, last = max(min(credit+start.at.Sub(last), capacity)-price*time.Duration(start.cost), 0), start.at
	}
	return credit+now.Sub(last) >= price*time.Duration(cost)
}

func TestMixedCallersMatchANaiveModel(t *testing.T) {
	t.Parallel()
	forAllSeeds(t, func(random *rand.Rand) error {
		k, policies := newKey(t), []Policy{randomQuotas(random), randomQuotas(random), randomQuotas(random)}
		// A key need not remember for a caller that it has never met.
		for _, p := range policies {
			k.ask(p, First)
		}
		var starts []charge
		for step := range 400 {
			k.now = k.now.Add(randomStep(random))
			p := pick(random, policies...)
			cost := randomCost(random, p)
			d := k.with(Demand{Cost: cost}).ask(p, First)
			switch {
			case d.Allowed() != naivelyAllows(p, cost, starts, k.now):
				return fmt.Errorf("step %d, %+v: the model disagrees with %+v", step, p, d)
			case d.Allowed():
				k.succeeds(p, 1)
				starts = append(starts, charge{k.now, cost})
			case naivelyAllows(p, cost, starts, d.RetryAt.Add(-1)) || !naivelyAllows(p, cost, starts, d.RetryAt):
				return fmt.Errorf("step %d, %+v: %s is not the first allowed instant", step, p, d.RetryAt)
			}
		}
		return nil
	})
}

func TestARefusalSpendsNothingAndExtendsNothing(t *testing.T) {
	t.Parallel()
	forAllSeeds(t, func(random *rand.Rand) error {
		pestered, spared, p := newKey(t), newKey(t), randomPolicy(random)
		for step := range 200 {
			pestered.now = pestered.now.Add(randomStep(random))
			spared.now = pestered.now
			got, want := pestered.ask(p, First), spared.reloaded().ask(p, First)
			if !reflect.DeepEqual(got, want) {
				return fmt.Errorf("step %d, %+v: %+v after refusals, and %+v without", step, p, got, want)
			}
			if outcome := pick(random, Succeeded, Failed); got.Allowed() {
				pestered.runs(p, outcome)
				spared.runs(p, outcome)
			}
		}
		return nil
	})
}

func TestAClockSetBackNeverAllowsWhatWasRefused(t *testing.T) {
	t.Parallel()
	forAllSeeds(t, func(random *rand.Rand) error {
		k, p := newKey(t), randomPolicy(random)
		for step := range 300 {
			k.now = k.now.Add(randomStep(random))
			if k.ask(p, First).Allowed() {
				k.runs(p, pick(random, Succeeded, Failed))
			} else if random.Intn(5) == 0 {
				k.now = k.now.Add(-pick(random, 1, second, minute, hour, 30*day))
				d := k.ask(p, First)
				if d.Allowed() || d.RetryAt.Sub(k.now) > k.Reach(k.now.Add(periodSlack))+periodSlack {
					return fmt.Errorf("step %d, %+v: %+v at %s", step, p, d, k.now)
				}
			}
		}
		return nil
	})
}

func TestNoRuleNeedsARecordAfterNeededUntil(t *testing.T) {
	t.Parallel()
	forAllSeeds(t, func(random *rand.Rand) error {
		k := newKey(t)
		policies := []Policy{randomPolicy(random), randomPolicy(random), randomPolicy(random)}
		var met []Policy
		for step := range 60 {
			k.now = k.now.Add(randomStep(random) * pick[time.Duration](random, 1, 1, 100))
			p := pick(random, policies...)
			if met = append(met, p); k.ask(p, First).Allowed() {
				k.runs(p, pick(random, Succeeded, Failed))
			}
			kept := k.reloaded()
			kept.now, _ = k.NeededUntil()
			for _, p := range met {
				if d := kept.ask(p, First); !d.Allowed() || !hasFullQuotas(kept, p) {
					return fmt.Errorf("step %d: %+v still needs the record at %s: %+v", step, p, kept.now, d)
				}
			}
		}
		return nil
	})
}

func hasFullQuotas(k *key, p Policy) bool {
	for _, allowance := range k.ask(p, First).Allowances {
		if allowance.Remaining != allowance.Size {
			return false
		}
	}
	return true
}

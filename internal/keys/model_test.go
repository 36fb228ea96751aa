package keys

import (
	"fmt"
	"math/rand"
	"slices"
	"testing"
	"time"

	"guard/internal/rules"
	"guard/internal/timespec"
)

var modelKeys = []string{"a", "b", "c"}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.Intn(len(choices))] }

// randomRequest asks for some keys in any order. A key's callers share its limits, and differ in all else.
func randomRequest(random *rand.Rand, limits map[string][]timespec.Quota) Request {
	var claims []Claim
	for _, i := range random.Perm(len(modelKeys))[:pick(random, 1, 1, 2, 2, 3)] {
		claim := among(modelKeys[i], pick(random, 1, 2, 3, rules.Unlimited, rules.Unlimited))
		claim.Policy.Limits, claim.Cost = limits[claim.Key], pick(random, 1, 1, 2, 5)
		if claim.Policy.Concurrency != 1 {
			claim.Slots = pick(random, 1, 1, 2)
		}
		claims = append(claims, claim)
	}
	request := waitingFor(claims...)
	request.MaxWait = pick(random, request.MaxWait, request.MaxWait, request.MaxWait, 3*second, 0)
	return request
}

// naiveFault checks the instant at which a call started against all the other calls of a key.
func naiveFault(key string, c *call, calls []*call) error {
	claim, _, found := c.claimOn(key)
	if !found {
		return nil
	}
	var taken, bounds []int
	spent := map[timespec.Quota]int{}
	for _, other := range calls {
		theirs, slots, found := other.claimOn(key)
		if !found || other.started > c.started {
			continue
		}
		if other.ended > c.started {
			taken, bounds = append(taken, slots...), append(bounds, theirs.Policy.Concurrency)
		}
		for _, limit := range claim.Policy.Limits {
			if c.started-other.started < limit.Per {
				spent[limit] += theirs.Cost
			}
		}
	}
	for limit, cost := range spent {
		if cost > limit.Count {
			return fmt.Errorf("%d was spent under a limit of %s", cost, limit)
		}
	}
	if slices.ContainsFunc(bounds, func(bound int) bool { return bound != rules.Unlimited && len(taken) > bound }) {
		return fmt.Errorf("the slots %v were held under the bounds %v", taken, bounds)
	}
	if len(slices.Compact(slices.Sorted(slices.Values(taken)))) != len(taken) {
		return fmt.Errorf("a slot was shared: %v", taken)
	}
	return nil
}

func TestRandomCallersOnSeveralKeysBreakNoRuleAndAllGetAnAnswer(t *testing.T) {
	for seed := range int64(12) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			simulate(t, func(s *simulation) {
				random, limits := rand.New(rand.NewSource(seed)), map[string][]timespec.Quota{}
				for _, key := range modelKeys[:random.Intn(4)] {
					limits[key] = []timespec.Quota{{Count: pick(random, 5, 8), Per: pick(random, 2*second, 5*second)}}
				}
				for range 25 {
					span := pick(random, time.Millisecond, second, 2*second)
					s.launch(randomRequest(random, limits), func(*Slot) { s.sleep(span) })
					time.Sleep(pick(random, 0, 0, 300*time.Millisecond, 2*second))
				}
				for _, c := range s.calls {
					must(s.t, s.awaitEnd(c).err)
					if c.slots == nil && c.MaxWait > time.Hour || c.started-c.asked > c.MaxWait {
						s.t.Errorf("a call that would wait %s was answered after %s: %+v", c.MaxWait, c.started-c.asked, c.verdict.Obstacle)
					}
				}
				for _, key := range modelKeys {
					for _, c := range s.calls {
						if err := naiveFault(key, c, s.calls); err != nil {
							s.t.Errorf("on key %s at %s, %v", key, c.started, err)
						}
					}
					if status, err := s.at(s.now()).Status(s.ctx, key); err != nil || status.Record.Occupied() {
						s.t.Errorf("key %s is left as %+v (%v)", key, status.Record, err)
					}
				}
			})
		})
	}
}

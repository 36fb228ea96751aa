package checker

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

// grain allows for a store that reads its clock to the millisecond.
const grain = time.Millisecond

// allowance is the most that a quota permits to be spent within a span.
type allowance func(span time.Duration) int

func (q *inquiry) checkQuotas(key Key, runs []*run, resets []Call) {
	starts := startsOf(key, runs)
	for _, limit := range key.Limits {
		q.checkAllowance(fmt.Sprintf("key %s has a limit of %d/%s", key.Name, limit.Count, limit.Per), starts, resets,
			func(span time.Duration) int { return limit.Count * (1 + int(span/limit.Per)) })
	}
	if rate := key.Rate; key.Burst > 0 {
		q.checkAllowance(fmt.Sprintf("key %s has a rate of %d/%s and a burst of %d", key.Name, rate.Count, rate.Per, key.Burst), starts, resets,
			func(span time.Duration) int { return key.Burst + int(span*time.Duration(rate.Count)/rate.Per) })
	}
}

// startsOf orders the attempts by their own stamps.
func startsOf(key Key, runs []*run) []start {
	var starts []start
	for i, r := range runs {
		for _, s := range r.starts {
			// A waiter's launch says little, but it cannot have been charged while another had the only slot.
			if key.Slots == 1 && i > 0 && runs[i-1].last <= r.first {
				s.earliest = max(s.earliest, runs[i-1].last)
			}
			s.cost = max(r.Cost, 1)
			starts = append(starts, s)
		}
	}
	slices.SortFunc(starts, func(a, b start) int { return cmp.Compare(a.At, b.At) })
	return starts
}

// checkAllowance tries every span from one start's earliest instant to another's stamp that no reset can
// have touched, and counts the starts that lie wholly inside. It reports the first excess only.
func (q *inquiry) checkAllowance(rule string, starts []start, resets []Call, allowed allowance) {
	for _, opening := range starts {
		from, until := opening.earliest, Instant(math.MaxInt64)
		for _, reset := range resets {
			if reset.Ended >= from {
				until = min(until, reset.Launched)
			}
		}
		var inside []int
		spent := 0
		for _, s := range starts {
			if s.At >= until {
				break
			}
			if s.earliest < from {
				continue
			}
			inside, spent = append(inside, s.Call), spent+s.cost
			if spent > allowed(s.At-from+grain) {
				q.report(Quotas, "%s, but calls %v spent %d within %s", rule, inside, spent, s.At-from)
				return
			}
		}
	}
}

// checkLedger wants each start to have been counted. A start that the store forgot leaves the next run no less than it had.
func (q *inquiry) checkLedger(key Key, runs []*run) {
	// A call with further keys may be told of another key's limit, and a section is told of none.
	runs = slices.DeleteFunc(slices.Clone(runs), func(r *run) bool { return len(r.AndKeys) > 0 || r.Verb == Section || len(r.starts) == 0 })
	for i := 1; key.Ledger && i < len(runs); i++ {
		if previous, next := runs[i-1].starts[0], runs[i].starts[0]; next.Remaining >= previous.Remaining {
			q.report(Quotas, "key %s had %d left after call %d, and %d after the later call %d", key.Name, previous.Remaining, previous.Call, next.Remaining, next.Call)
		}
	}
}

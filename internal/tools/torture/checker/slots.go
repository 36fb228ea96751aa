package checker

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// eachStart visits each run with those that were certainly under way as it began.
func eachStart(runs []*run, visit func(r *run, beside []*run)) {
	var holders []*run
	for _, r := range runs {
		holders = slices.DeleteFunc(holders, func(holder *run) bool { return holder.last <= r.first })
		visit(r, holders)
		holders = append(holders, r)
	}
}

// checkSlots holds runs that overlap to the tightest of their bounds, as the last of them to be admitted saw all the others.
func (q *inquiry) checkSlots(key Key, runs []*run) {
	eachStart(runs, func(r *run, beside []*run) {
		var ids, bounds []int
		used := 0
		for _, holder := range append(slices.Clone(beside), r) {
			ids, used = append(ids, holder.ID), used+max(holder.Slots, 1)
			if bound := cmp.Or(key.Slots, holder.Bound); bound > 0 {
				bounds = append(bounds, bound)
			}
		}
		if len(bounds) > 0 && used > slices.Min(bounds) {
			q.report(Slots, "key %s allows %d at once, but calls %v held %d slots", key.Name, slices.Min(bounds), ids, used)
		}
	})
}

// numbers are those of the run's slots on a key. A command is told only those of its own key.
func (r *run) numbers(key Key) []string {
	if r.Key != key.Name || len(r.starts) == 0 || r.starts[0].Slots == "" {
		return nil
	}
	return strings.Split(r.starts[0].Slots, ",")
}

func (q *inquiry) checkSlotNumbers(key Key, runs []*run) {
	eachStart(runs, func(r *run, beside []*run) {
		numbers := r.numbers(key)
		if numbers != nil && !areSlotNumbers(numbers, max(r.Slots, 1), key.Slots) {
			q.report(Numbers, "call %d asked for %d of the slots of key %s, and was told %q", r.ID, max(r.Slots, 1), key.Name, numbers)
		}
		for _, other := range beside {
			if slices.ContainsFunc(other.numbers(key), func(number string) bool { return slices.Contains(numbers, number) }) {
				q.report(Numbers, "on key %s, call %d had slots %v while call %d had %v", key.Name, r.ID, numbers, other.ID, other.numbers(key))
			}
		}
	})
}

// areSlotNumbers wants a count of rising numbers from 0, all under the bound unless that is zero.
func areSlotNumbers(words []string, count, bound int) bool {
	previous := -1
	for _, word := range words {
		number, err := strconv.Atoi(word)
		if err != nil || number <= previous || bound > 0 && number >= bound {
			return false
		}
		previous = number
	}
	return len(words) == count
}

// mayBeSuperseded reports whether a newer call may have stopped a run by some instant.
func (q *inquiry) mayBeSuperseded(call Call, by Instant) bool {
	return slices.ContainsFunc(q.Calls, func(c Call) bool {
		return c.Verb == Supersede && c.ID != call.ID && slices.Contains(call.Keys(), c.Key) && c.Overlaps(call.Launched, by)
	})
}

// checkCooldown needs a single slot: with more, a run may be admitted before another ends and log its start after.
func (q *inquiry) checkCooldown(key Key, runs []*run, resets []Call) {
	if key.Slots != 1 {
		return
	}
	for i := 1; i < len(runs); i++ {
		previous, next := runs[i-1], runs[i]
		gap := next.first - previous.last
		since := previous.last
		if next.Verb == Join {
			// A run that began before a reset is not shared, so a joiner runs in its place.
			since = previous.Launched
		}
		if gap < 0 || gap+grain >= key.Cooldown || anyOverlaps(resets, since, next.first) {
			continue
		}
		// A superseded run starts no cooldown, and a joiner runs in place of one that left no result.
		if !q.mayBeSuperseded(previous.Call, next.first) && (next.Verb != Join || previous.leftResult()) {
			q.report(Cooldowns, "key %s cools down for %s, but call %d started within %s of the end of call %d",
				key.Name, key.Cooldown, next.ID, gap, previous.ID)
		}
	}
}

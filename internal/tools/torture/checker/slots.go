package checker

import "slices"

func (q *inquiry) checkSlots(key Key, runs []*run) {
	if key.Slots == 0 {
		return
	}
	var holders []*run
	for _, r := range runs {
		holders = slices.DeleteFunc(holders, func(holder *run) bool { return holder.last <= r.first })
		if len(holders) >= key.Slots {
			var ids []int
			for _, holder := range holders {
				ids = append(ids, holder.ID)
			}
			q.report(Slots, "key %s allows %d at once, but call %d started beside calls %v", key.Name, key.Slots, r.ID, ids)
		}
		holders = append(holders, r)
	}
}

// checkCooldown needs a single slot: with more, a run may be admitted before another ends and log its start after.
func (q *inquiry) checkCooldown(key Key, runs []*run, resets []Call) {
	if key.Slots != 1 {
		return
	}
	for i := 1; i < len(runs); i++ {
		previous, next := runs[i-1], runs[i]
		if gap := next.first - previous.last; gap >= 0 && gap+grain < key.Cooldown && !anyOverlaps(resets, previous.last, next.first) {
			q.report(Cooldowns, "key %s cools down for %s, but call %d started within %s of the end of call %d",
				key.Name, key.Cooldown, next.ID, gap, previous.ID)
		}
	}
}

package checker

import "fmt"

// resource stands for what a key protects. It honours GUARD_FENCE: it remembers the greatest fence
// that came with a write, and turns away any write with a smaller one. Each mark of a command is a write.
type resource struct {
	key Key
	// newest is the run that brought the greatest fence.
	newest *run
	// staleTurnedAway are the runs that it has rightly turned away, by call id.
	staleTurnedAway map[int]bool
}

// write returns what is wrong with the resource's answer, if anything.
func (res *resource) write(r *run) string {
	newest := res.newest
	switch {
	case r.fence() == 0:
		return fmt.Sprintf("call %d was told no fence", r.ID)
	case newest == nil || newest == r:
	case r.fence() < newest.fence() && res.precedes(newest, r):
		return fmt.Sprintf("call %d with fence %d was turned away for the earlier call %d with %d", r.ID, r.fence(), newest.ID, newest.fence())
	case r.fence() < newest.fence():
		if res.precedes(r, newest) {
			res.staleTurnedAway[r.ID] = true
		}
		return ""
	case r.fence() == newest.fence():
		return fmt.Sprintf("calls %d and %d share the fence %d, so a stale write would be taken", newest.ID, r.ID, r.fence())
	}
	res.newest = r
	return ""
}

// precedes reports whether one run was certainly admitted before another.
func (res *resource) precedes(a, b *run) bool {
	return a.first < b.due || res.key.Slots == 1 && a.last < b.first
}

// replay gives a resource the writes of a key's runs, in order, up to its first wrong answer.
// A command is told only the fence of its own key, and a section is told none.
func (q *inquiry) replay(key Key) (res *resource, fault string) {
	res = &resource{key: key, staleTurnedAway: map[int]bool{}}
	for _, mark := range q.Marks {
		if r := q.runs[mark.Call]; r != nil && r.Key == key.Name && r.Verb != Section && mark.Event != ChildAlive && len(r.starts) > 0 {
			if fault = res.write(r); fault != "" {
				break
			}
		}
	}
	return res, fault
}

func (r *run) fence() uint64 { return r.starts[0].Fence }

func (q *inquiry) checkFence(key Key) {
	if _, fault := q.replay(key); fault != "" {
		q.report(Fences, "on key %s, %s", key.Name, fault)
	}
}

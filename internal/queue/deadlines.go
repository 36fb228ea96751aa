package queue

import (
	"time"

	"guard/internal/guard"
)

// waitLimit is when a job's --wait runs out. Without one, a job waits for as long as it takes.
func (o JobSpec) waitLimit() (limit time.Time, limited bool) {
	if o.Spec.Wait <= 0 || o.Spec.Wait == guard.Forever {
		return limit, false
	}
	return o.DueAt.Add(o.Spec.Wait), true
}

// setDeadlines sees that --expire and --wait are met even by a job that is not at the front of its lane.
func (s *shift) setDeadlines(t *task, order JobSpec, now time.Time) {
	at := func(deadline time.Time, act func(*task)) {
		t.deadlines = append(t.deadlines, s.after(deadline.Sub(now)+time.Millisecond, func() {
			if s.inHand[t.entry.Job] == t && !t.away {
				act(t)
			}
		}))
	}
	if order.Expire > 0 {
		at(order.DueAt.Add(order.Expire), s.expire)
	}
	if limit, limited := order.waitLimit(); limited {
		at(limit, s.stepAside)
	}
}

// expire leaves any fault to be met again when the job reaches the front.
func (s *shift) expire(t *task) {
	if live, err := s.tidy(t.entry); live == nil && err == nil {
		s.withdraw(t)
	}
}

// stepAside gives a job a lane of its own, where it asks the rules one last time.
func (s *shift) stepAside(t *task) {
	if l := s.lanes[t.lane]; l.tasks[0] == t && l.stopWaiting != nil {
		// Its wait in the key's line has the same limit.
		return
	}
	s.dequeue(t)
	t.lane = t.key + "\x00" + t.entry.Job
	s.enqueue(t)
}

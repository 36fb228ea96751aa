package checker

import (
	"testing"
	"time"
)

// reschedule is a call about job a, at 20, that prints an id.
func (s *story) reschedule(printed string, delay time.Duration) *actor {
	return s.call(Reschedule, 20, 30).with(func(c *Call) { c.Target, c.Job, c.Delay = "a", printed, delay*ms })
}

func TestReschedule(t *testing.T) {
	ranAt := func(s *story, at time.Duration) *actor { return s.job(Schedule, "a", "failed").logs(at, Started) }
	delayed := func(c *Call) { c.Delay = 500 * ms }
	rerun := func(s *story) {
		s.Jobs = append(s.Jobs, Job{ID: "b", Key: "k", State: "failed"})
		s.History = append(s.History, Row{"k", "b", "b", "failed", ""})
		s.reschedule("b", 0).as("b").logs(60, Started)
	}
	hear(t, []trial{
		{"put off", Key{}, func(s *story) { ranAt(s, 120); s.reschedule("a", 100) }, kept},
		{"put off, yet ran at its old time", Key{}, func(s *story) { ranAt(s, 25); s.reschedule("a", 100) }, Jobs},
		{"a move that failed", Key{}, func(s *story) { ranAt(s, 25); s.reschedule("", 100).exits(Killed) }, kept},
		{"brought forward by a call that was killed", Key{}, func(s *story) { ranAt(s, 25).with(delayed); s.reschedule("", 0).exits(Killed) }, kept},
		{"two moves race", Key{}, func(s *story) { ranAt(s, 35); s.reschedule("a", 100); s.reschedule("a", 0) }, kept},
		{"ran at both times", Key{}, func(s *story) { ranAt(s, 120).logs(130, Started); s.reschedule("a", 100) }, Once},
		{"moved after its cancellation", Key{}, func(s *story) { ranAt(s, 120); s.reschedule("a", 100); s.cancel("a", 0) }, Jobs},
		{"run again", Key{}, func(s *story) { ranAt(s, 15); rerun(s) }, kept},
		{"stored again while it ran", Key{}, func(s *story) { ranAt(s, 15).logs(40, Alive); rerun(s) }, Once},
		{"moved and stored again", Key{}, func(s *story) { ranAt(s, 40); s.reschedule("a", 0).as("b").logs(60, Started) }, Once},
		{"the new job vanished", Key{}, func(s *story) { ranAt(s, 15); s.reschedule("b", 0) }, Jobs},
	})
}

func TestDependants(t *testing.T) {
	dependant := func(s *story, state string) *actor {
		return s.job(Schedule, "b", state).with(func(c *Call) { c.After = []string{"a"} })
	}
	first := func(s *story, state string, result Event) {
		s.job(Schedule, "a", state).logs(20, Started).logs(30, result)
	}
	hear(t, []trial{
		{"in order", Key{}, func(s *story) { first(s, "succeeded", Succeeded); dependant(s, "failed").logs(40, Started) }, kept},
		{"too soon", Key{}, func(s *story) { first(s, "succeeded", Succeeded); dependant(s, "failed").logs(25, Started) }, Order},
		{"after a failure", Key{}, func(s *story) { first(s, "failed", Failed); dependant(s, "failed").logs(40, Started) }, Order},
		{"after a success that nobody saw", Key{}, func(s *story) { first(s, "interrupted", Succeeded); dependant(s, "failed").logs(40, Started) }, Order},
		{"after a job that never ran", Key{}, func(s *story) { s.job(Schedule, "a", "expired"); dependant(s, "failed").logs(40, Started) }, Order},
		{"cancelled for a failure", Key{}, func(s *story) { first(s, "failed", Failed); dependant(s, "cancelled") }, kept},
		{"cancelled for a success", Key{}, func(s *story) { first(s, "succeeded", Succeeded); dependant(s, "cancelled") }, Jobs},
		{"left waiting", Key{}, func(s *story) { first(s, "failed", Failed); dependant(s, "pending") }, Unstuck},
	})
}

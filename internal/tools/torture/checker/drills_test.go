package checker

import (
	"testing"
	"time"
)

// drillKey is apart from the story's own key, as a drill's is from those of the storm.
const drillKey = "drill"

func (s *story) probe(launched, wait time.Duration) *actor {
	return s.call(Probe, launched, launched+wait+5).with(func(c *Call) { c.Key, c.Wait = drillKey, wait*ms })
}

func (a *actor) admitted(at time.Duration) *actor { return a.logs(at, Started, Succeeded) }

func (a *actor) refused() *actor { return a.exits(statusRefused) }

func TestVacancies(t *testing.T) {
	dueAt5000 := func(tell func(*story)) func(*story) {
		return func(s *story) {
			s.Vacancies = []Vacancy{{Key: drillKey, Due: 5000 * ms}}
			tell(s)
		}
	}
	hear(t, []trial{
		{"admitted at once", Key{}, dueAt5000(func(s *story) { s.probe(0, 0).admitted(1) }), kept},
		{"refused only before it was due", Key{}, dueAt5000(func(s *story) { s.probe(4999, 0).refused(); s.probe(5200, 0).admitted(5201) }), kept},
		{"a slow machine", Key{}, dueAt5000(func(s *story) {
			s.probe(0, 0).refused().with(func(c *Call) { c.Ended = time.Minute })
			s.probe(60_000, 0).admitted(90_000)
		}), kept},
		{"refused when due", Key{}, dueAt5000(func(s *story) { s.probe(5000, 0).refused() }), Admits},
		{"admitted too late", Key{}, dueAt5000(func(s *story) { s.probe(5000, 0).refused(); s.probe(5200, 0).admitted(5201) }), Admits},
		{"waited in vain", Key{}, dueAt5000(func(s *story) { s.probe(1, 5000).refused(); s.probe(5200, 0).admitted(5201) }), Admits},
		{"hung", Key{}, dueAt5000(func(s *story) { s.probe(1, 5000).exits(Killed) }), Admits},
		{"nobody was admitted", Key{}, dueAt5000(func(s *story) { s.probe(0, 0).refused() }), Admits},
		{"admitted in name only", Key{}, dueAt5000(func(s *story) { s.probe(0, 0) }), Statuses},
		{"admitted beside the holder", Key{}, dueAt5000(func(s *story) {
			s.ran(0, 1, 20).with(func(c *Call) { c.Key = drillKey })
			s.probe(10, 0).admitted(11)
		}), Slots},
	})
}

func TestOverruns(t *testing.T) {
	// The guard lives from 0 to 20, so the deadline is from 500 to 520. Its command is last seen at lastSeen.
	killed := func(lastSeen time.Duration, tell func(*story, *Overrun)) func(*story) {
		return func(s *story) {
			guard := s.call(Run, 0, 20).with(func(c *Call) { c.Key = drillKey }).exits(Killed).logs(10, Started).logs(lastSeen, Alive)
			overrun := Overrun{Guard: s.Calls[guard.index], Timeout: 500 * ms, Outcomes: []string{"rejected", "timeout", "succeeded"}}
			tell(s, &overrun)
			s.Overruns = []Overrun{overrun}
		}
	}
	hear(t, []trial{
		{"ended by the next call", Key{}, killed(535, func(s *story, _ *Overrun) { s.probe(30, 0).refused(); s.probe(530, 0).admitted(540) }), kept},
		{"refused when the deadline may not have come", Key{}, killed(535, func(s *story, _ *Overrun) {
			s.probe(510, 0).refused()
			s.probe(530, 0).admitted(540)
		}), kept},
		{"ended by an early call that was slow", Key{}, killed(535, func(s *story, _ *Overrun) { s.probe(30, 0).admitted(540) }), kept},
		{"ended early", Key{}, killed(35, func(s *story, _ *Overrun) { s.probe(30, 0).admitted(40) }), Timeouts},
		{"still busy", Key{}, killed(535, func(s *story, _ *Overrun) { s.probe(530, 0).refused() }), Timeouts},
		{"ended only after the next had started", Key{}, killed(545, func(s *story, _ *Overrun) { s.probe(530, 0).admitted(540) }), Slots},
		{"survived in silence", Key{}, killed(535, func(s *story, o *Overrun) { s.probe(530, 0).admitted(540); o.Survived = true }), Timeouts},
		{"recorded as a failure", Key{}, killed(535, func(s *story, o *Overrun) {
			s.probe(530, 0).admitted(540)
			o.Outcomes = []string{"failed", "succeeded"}
		}), Timeouts},
	})
}

func TestPostponedJobs(t *testing.T) {
	listedAs := func(state string, starts ...time.Duration) func(*story) {
		return func(s *story) {
			s.Postponed = []Postponed{{Job: Job{ID: "a", State: state}}}
			job := s.job(Postpone, "a", "")
			for _, at := range starts {
				job.logs(at, Started, Succeeded)
			}
		}
	}
	hear(t, []trial{
		{"ran later", Key{}, listedAs("succeeded", 900), kept},
		{"ran, and its runner died", Key{}, listedAs("interrupted", 20), kept},
		{"ran twice", Key{}, listedAs("succeeded", 20, 900), Once},
		{"failed to start", Key{}, listedAs("failed"), NoLoss},
		{"interrupted before it started", Key{}, listedAs("interrupted"), NoLoss},
		{"left pending", Key{}, listedAs("pending"), NoLoss},
		{"vanished", Key{}, listedAs(""), NoLoss},
	})
}

package checker

import (
	"testing"
	"time"
)

func TestCancelsOfAKey(t *testing.T) {
	hear(t, []trial{
		{"stopped", Key{}, func(s *story) { s.ran(0, 1, 25); s.call(CancelRuns, 20, 30) }, kept},
		{"still alive", Key{}, func(s *story) { s.ran(0, 1, 35); s.call(CancelRuns, 20, 30) }, Cancels},
		{"still alive on a further key", Key{}, func(s *story) { s.ran(0, 1, 35).besides(Share{}); s.call(CancelKey, 20, 30) }, Cancels},
		{"a cancel that failed", Key{}, func(s *story) { s.ran(0, 1, 35); s.call(CancelKey, 20, 30).exits(Killed) }, kept},
		{"a caller in line stays", Key{}, func(s *story) { s.ran(0, 25, 35); s.call(CancelKey, 20, 30) }, kept},
		{"a job withdrawn", Key{}, func(s *story) { s.job(Schedule, "a", "cancelled"); s.call(CancelKey, 20, 30) }, kept},
		{"a job not withdrawn", Key{}, func(s *story) { s.job(Schedule, "a", "failed").logs(35, Started); s.call(CancelKey, 20, 30) }, Cancels},
		{"a job left by --running", Key{}, func(s *story) { s.job(Schedule, "a", "failed").logs(35, Started); s.call(CancelRuns, 20, 30) }, kept},
		{"a stopped run is no success", Key{}, func(s *story) { s.ran(0, 1, 25).exits(statusRefused); s.call(CancelRuns, 20, 30) }, kept},
		{"a refusal before the cancel", Key{}, func(s *story) { s.ran(0, 1, 5).exits(statusRefused); s.call(CancelRuns, 20, 30) }, Statuses},
	})
}

func TestWhoMaySkipACooldown(t *testing.T) {
	key := Key{Slots: 1, Cooldown: 100 * ms}
	hear(t, []trial{
		{"after a superseded run", key, func(s *story) { s.ran(0, 1, 50); s.ran(40, 60, 70).is(Supersede) }, kept},
		{"beside the run that it supersedes", key, func(s *story) { s.ran(0, 1, 50); s.ran(40, 45, 70).is(Supersede) }, Slots},
		{"a joiner after a killed leader", key, func(s *story) { s.ran(0, 1, 50).exits(Killed); s.ran(0, 60, 70).is(Join) }, kept},
		{"a joiner after a result", key, func(s *story) { s.ran(0, 1, 50); s.ran(0, 60, 70).is(Join) }, Cooldowns},
	})
}

func TestPauses(t *testing.T) {
	pause := func(s *story, verb Verb) *actor {
		return s.call(verb, 10, 20).with(func(c *Call) { c.Delay = 100 * ms })
	}
	lull := func(s *story, a *actor) { s.Lulls = []Lull{{From: 20 * ms, To: 50 * ms, Calls: []int{a.index}}} }
	hear(t, []trial{
		{"during a pause", Key{}, func(s *story) { pause(s, Pause); s.ran(30, 40, 50) }, Pauses},
		{"during a pause of all", Key{}, func(s *story) { pause(s, PauseAll).with(func(c *Call) { c.Key = "" }); s.ran(30, 40, 50) }, Pauses},
		{"another key's pause", Key{}, func(s *story) { pause(s, Pause).with(func(c *Call) { c.Key = "other" }); s.ran(30, 40, 50) }, kept},
		{"racing the pause", Key{}, func(s *story) { pause(s, Pause); s.ran(15, 40, 50) }, kept},
		{"after the pause", Key{}, func(s *story) { pause(s, Pause); s.ran(30, 110, 120) }, kept},
		{"before a lull", Key{}, func(s *story) { lull(s, s.ran(0, 1, 19)) }, kept},
		{"into a lull", Key{}, func(s *story) { lull(s, s.ran(0, 1, 21)) }, Pauses},
		{"begun in a lull", Key{}, func(s *story) { lull(s, s.ran(0, 49, 60)) }, Pauses},
		{"after a lull", Key{}, func(s *story) { lull(s, s.ran(0, 51, 60)) }, kept},
	})
}

func TestCancelOfABacklog(t *testing.T) {
	// The key has two slots, and the cancel lasts from 20 to 50. The first job gets TERM at 22. Each job lives over one span, or never starts.
	backlog := func(rows int, spans ...[2]time.Duration) func(*story) {
		return func(s *story) {
			onDrill := func(c *Call) { c.Key = drillKey }
			cancel := s.call(CancelKey, 20, 50).with(onDrill)
			s.Backlogs = []Backlog{{Cancel: s.Calls[cancel.index], Slots: 2}}
			for i, id := range []string{"a", "b", "c", "d"} {
				job := s.job(Postpone, id, "").with(onDrill)
				if i < len(spans) {
					job.logs(spans[i][0], Started).logs(spans[i][1], Alive)
				}
				if i == 0 {
					job.logs(22, Terminated)
				}
				if i < rows {
					s.History = append(s.History, Row{drillKey, id, id, "cancelled", ""})
				}
			}
		}
	}
	type span = [2]time.Duration
	hear(t, []trial{
		{"the running jobs stopped", Key{}, backlog(4, span{12, 30}, span{13, 30}), kept},
		{"one was being started", Key{}, backlog(4, span{12, 30}, span{25, 30}), kept},
		{"the queue moved before the cancel got to work", Key{}, backlog(4, span{12, 30}, span{13, 20}, span{21, 21}, span{25, 30}), kept},
		{"one took a slot that the cancel freed", Key{}, backlog(4, span{12, 30}, span{13, 30}, span{35, 40}), Cancels},
		{"more than were being started", Key{}, backlog(4, span{12, 30}, span{25, 30}, span{35, 40}), Cancels},
		{"one outlived the cancel", Key{}, backlog(4, span{12, 30}, span{25, 60}), Cancels},
		{"a withdrawn job with no row", Key{}, backlog(3, span{12, 30}), Histories},
	})
}

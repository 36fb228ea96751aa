package checker

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

const ms = time.Millisecond

// story builds the evidence of one key. Its times are milliseconds.
type story struct{ Evidence }

func about(key Key) *story {
	key.Name = "k"
	s := &story{Evidence{Keys: []Key{key}}}
	s.call(Reclaim, 1e6, 1e6+1).logs(1e6, Started, Succeeded)
	return s
}

// actor is one call in a story.
type actor struct {
	*story
	index, attempt int
	// asJob is the job as which its command runs.
	asJob string
	// slots is its GUARD_SLOT.
	slots string
	// fence is by default one that grows with the time of its first mark.
	fence     uint64
	remaining int
}

func (s *story) call(verb Verb, launched, ended time.Duration) *actor {
	s.Calls = append(s.Calls, Call{ID: len(s.Calls), Verb: verb, Key: "k", Launched: launched * ms, Ended: ended * ms})
	return &actor{story: s, index: len(s.Calls) - 1, attempt: 1}
}

// ran is a call whose command succeeds.
func (s *story) ran(launched, started, ended time.Duration) *actor {
	return s.call(Run, launched, ended+1).logs(started, Started).logs(ended, Succeeded)
}

// job is one that is acknowledged at once. It is not listed, and has no history, if its state is empty.
func (s *story) job(verb Verb, id, state string) *actor {
	if state != "" {
		s.Jobs = append(s.Jobs, Job{ID: id, Key: "k", State: state})
		s.History = append(s.History, Row{Key: "k", ID: id, Job: id, Outcome: state})
	}
	return s.call(verb, 10, 11).with(func(c *Call) { c.Job = id }).as(id)
}

func (s *story) cancel(id string, status int) *actor {
	return s.call(Cancel, 20, 30).with(func(c *Call) { c.Target, c.Status = id, status })
}

func (a *actor) logs(at time.Duration, events ...Event) *actor {
	a.fence = cmp.Or(a.fence, uint64(at)*1000+uint64(a.index)+1)
	for _, event := range events {
		a.Marks = append(a.Marks, Mark{
			Call: a.index, Attempt: a.attempt, Event: event, At: at * ms, Job: a.asJob, Slots: a.slots, Fence: a.fence, Remaining: a.remaining,
		})
	}
	return a
}

func (a *actor) as(job string) *actor {
	a.asJob = job
	return a
}

func (a *actor) retries() *actor {
	a.attempt++
	return a
}

func (a *actor) with(edit func(*Call)) *actor {
	edit(&a.Calls[a.index])
	return a
}

func (a *actor) exits(status int) *actor { return a.with(func(c *Call) { c.Status = status }) }

// kept is the verdict on a story that proves nothing against guard.
const kept Promise = ""

type trial struct {
	name string
	key  Key
	tell func(*story)
	want Promise
}

func hear(t *testing.T, trials []trial) {
	t.Helper()
	for _, trial := range trials {
		t.Run(trial.name, func(t *testing.T) {
			s := about(trial.key)
			trial.tell(s)
			// Racing commands do not log in order.
			slices.Reverse(s.Marks)
			got := Check(s.Evidence)
			if trial.want == kept && len(got) > 0 || trial.want != kept && (len(got) != 1 || got[0].Promise != trial.want) {
				t.Errorf("got %v, want %q", got, trial.want)
			}
		})
	}
}

func TestSlots(t *testing.T) {
	one, two := Key{Slots: 1}, Key{Slots: 2}
	hear(t, []trial{
		{"in turn", one, func(s *story) { s.ran(0, 1, 10); s.ran(0, 11, 20) }, kept},
		{"overlap", one, func(s *story) { s.ran(0, 1, 10); s.ran(0, 9, 20) }, Slots},
		{"a brief run inside a long one", one, func(s *story) { s.ran(0, 1, 10); s.ran(0, 5, 5) }, Slots},
		{"two in two slots", two, func(s *story) { s.ran(0, 1, 30); s.ran(0, 2, 10); s.ran(0, 11, 20) }, kept},
		{"three in two slots", two, func(s *story) { s.ran(0, 1, 30); s.ran(0, 2, 12); s.ran(0, 11, 20) }, Slots},
		{"unlimited", Key{}, func(s *story) { s.ran(0, 1, 10); s.ran(0, 2, 10) }, kept},
		{"after a killed command's last sign of life", one, func(s *story) {
			s.call(Run, 0, 50).exits(Killed).logs(1, Started).logs(6, Alive)
			s.ran(0, 7, 20)
		}, kept},
		{"beside a command that outlives its guard, and is then killed", one, func(s *story) {
			s.call(Run, 0, 2).exits(Killed).logs(1, Started).logs(8, Alive)
			s.ran(0, 7, 20)
		}, Slots},
		{"between attempts", one, func(s *story) {
			s.call(Run, 0, 50).logs(1, Started).logs(2, Failed).retries().logs(30, Started).logs(31, Succeeded)
			s.ran(0, 10, 20)
		}, Slots},
		{"beside a daemon", one, func(s *story) { s.ran(0, 1, 5).logs(15, ChildAlive); s.ran(0, 10, 20) }, kept},
		{"beside the survivor of a timeout", one, func(s *story) {
			s.call(Run, 0, 6).exits(statusTimedOut).logs(1, Started).logs(15, ChildAlive)
			s.ran(0, 10, 20)
		}, Slots},
	})
}

func TestCooldown(t *testing.T) {
	key := Key{Slots: 1, Cooldown: 100 * ms}
	hear(t, []trial{
		{"waited", key, func(s *story) { s.ran(0, 1, 50); s.ran(0, 150, 160) }, kept},
		{"counted from the start", key, func(s *story) { s.ran(0, 1, 50); s.ran(0, 110, 160) }, Cooldowns},
		{"reset", key, func(s *story) { s.ran(0, 1, 50); s.call(Reset, 40, 60); s.ran(0, 70, 80) }, kept},
		{"a joiner after a reset during the run", key, func(s *story) {
			s.ran(0, 1, 50)
			s.call(Reset, 30, 40)
			s.ran(0, 70, 80).with(func(c *Call) { c.Verb = Join })
		}, kept},
		{"reset too early", key, func(s *story) { s.ran(0, 1, 50); s.call(Reset, 30, 40); s.ran(0, 70, 80) }, Cooldowns},
	})
}

func TestQuotas(t *testing.T) {
	limit, rate := Key{Limits: []Quota{{2, 100 * ms}}}, Key{Rate: Quota{10, time.Second}, Burst: 2}
	startAt := func(instants ...time.Duration) func(*story) {
		return func(s *story) {
			for _, at := range instants {
				s.ran(at, at+1, at+2)
			}
		}
	}
	resetAt := func(launched, ended time.Duration) func(*story) {
		return func(s *story) { startAt(10, 30, 50)(s); s.call(Reset, launched, ended) }
	}
	hear(t, []trial{
		{"at the limit", limit, startAt(0, 50, 100, 150, 200), kept},
		{"over a sliding window", limit, startAt(0, 90, 110, 180), Quotas},
		{"bunched by slow starts", limit, func(s *story) { s.ran(0, 98, 99); s.ran(0, 99, 100); s.ran(100, 101, 102) }, kept},
		{"waiters, bounded by the holder before them", Key{Slots: 1, Limits: limit.Limits}, func(s *story) {
			s.ran(0, 1, 500)
			s.ran(0, 501, 510)
			s.ran(0, 511, 520)
			s.ran(0, 521, 530)
		}, Quotas},
		{"retries spend quota", limit, func(s *story) {
			s.ran(0, 1, 40).retries().logs(10, Started).retries().logs(20, Started)
		}, Quotas},
		{"a reset in between", limit, resetAt(35, 40), kept},
		{"a slow reset", limit, resetAt(0, 20), kept},
		{"a reset before", limit, resetAt(0, 5), Quotas},
		{"a reset after", limit, resetAt(60, 70), Quotas},
		{"a burst, then the rate", rate, startAt(0, 0, 100, 200, 300), kept},
		{"over the burst", rate, startAt(0, 5, 10), Quotas},
		{"slightly over the rate", rate, startAt(0, 80, 160, 240, 320, 400, 480), Quotas},
	})
}

func TestJobs(t *testing.T) {
	delayed := func(c *Call) { c.Delay = 100 * ms }
	hear(t, []trial{
		{"ran", Key{}, func(s *story) { s.job(Schedule, "a", "succeeded").with(delayed).logs(110, Started, Succeeded) }, kept},
		{"ran early", Key{}, func(s *story) { s.job(Schedule, "a", "failed").with(delayed).logs(90, Started) }, Jobs},
		{"ran twice", Key{}, func(s *story) { s.job(Schedule, "a", "failed").logs(20, Started).logs(30, Started) }, Once},
		{"retried", Key{}, func(s *story) { s.job(Schedule, "a", "failed").logs(20, Started).retries().logs(30, Started) }, kept},
		{"interrupted", Key{}, func(s *story) { s.job(Schedule, "a", "interrupted") }, kept},
		{"succeeded without running", Key{}, func(s *story) { s.job(Schedule, "a", "succeeded") }, Jobs},
		{"expired, yet ran", Key{}, func(s *story) { s.job(Schedule, "a", "expired").logs(20, Started) }, Jobs},
		{"vanished", Key{}, func(s *story) { s.call(Prune, 0, 5); s.job(Schedule, "a", "") }, Jobs},
		{"pruned", Key{}, func(s *story) { s.job(Schedule, "a", ""); s.call(Prune, 20, 30) }, kept},
		{"pruned while pending", Key{}, func(s *story) { s.job(Park, "a", ""); s.call(Prune, 20, 30) }, Jobs},
		{"parked", Key{}, func(s *story) { s.job(Park, "a", "pending") }, kept},
		{"deferred again", Key{}, func(s *story) { s.job(Defer, "a", ""); s.call(Defer, 20, 30) }, kept},
		{"the last deferred job vanished", Key{}, func(s *story) { s.job(Defer, "a", "") }, Jobs},
		{"replaced", Key{}, func(s *story) { s.job(Schedule, "a", "cancelled"); s.call(Replace, 20, 30) }, kept},
		{"cancelled by nobody", Key{}, func(s *story) { s.job(Replace, "a", "cancelled") }, Jobs},
		{"stopped", Key{}, func(s *story) { s.job(Schedule, "a", "cancelled").logs(25, Started); s.cancel("a", 0) }, kept},
		{"alive after its cancellation", Key{}, func(s *story) { s.job(Schedule, "a", "cancelled").logs(35, Started); s.cancel("a", 0) }, Jobs},
		{"a cancel that failed", Key{}, func(s *story) { s.job(Schedule, "a", "failed").logs(35, Started); s.cancel("a", Killed) }, kept},
	})
}

func TestDeferredCallsThatShareAJob(t *testing.T) {
	// race makes two calls that overlap, and gives both the id of the later one's job.
	race := func(s *story, state string) (older, later *actor) {
		older = s.job(Defer, "a", "").with(func(c *Call) { c.Launched, c.Ended = 5*ms, 15*ms })
		return older, s.job(Defer, "a", state)
	}
	hear(t, []trial{
		{"the later command ran", Key{}, func(s *story) {
			_, later := race(s, "succeeded")
			later.logs(20, Started, Succeeded)
		}, kept},
		{"the later call was killed before it printed the id", Key{}, func(s *story) {
			_, later := race(s, "succeeded")
			later.with(func(c *Call) { c.Job, c.Status = "", Killed }).logs(20, Started, Succeeded)
		}, kept},
		{"the older call's own job ran, and the shared one was cancelled", Key{}, func(s *story) {
			older, _ := race(s, "cancelled")
			older.as("b").logs(14, Started).logs(40, Succeeded)
			s.cancel("a", 0)
		}, kept},
		{"both commands ran as the one job", Key{}, func(s *story) {
			older, later := race(s, "succeeded")
			older.logs(20, Started, Succeeded)
			later.logs(30, Started, Succeeded)
		}, Once},
		{"alive after its cancellation", Key{}, func(s *story) {
			older, later := race(s, "cancelled")
			older.as("b").logs(14, Started, Succeeded)
			later.logs(35, Started)
			s.cancel("a", 0)
		}, Jobs},
		{"the command of a call that was certainly older ran", Key{}, func(s *story) {
			s.call(Defer, 0, 5).exits(Killed).as("a").logs(20, Started, Succeeded)
			s.job(Defer, "a", "succeeded")
		}, Jobs},
		{"the command of another key ran", Key{}, func(s *story) {
			older, _ := race(s, "succeeded")
			older.with(func(c *Call) { c.Key = "other" }).logs(20, Started, Succeeded)
			s.History = append(s.History, Row{"other", "a", "a", "succeeded", ""})
		}, Jobs},
		{"scheduled jobs may not share", Key{}, func(s *story) {
			s.job(Schedule, "a", "")
			s.job(Schedule, "a", "succeeded").logs(20, Started, Succeeded)
		}, Jobs},
		{"a lone call's command ran as another job", Key{}, func(s *story) {
			s.job(Defer, "a", "expired").as("b").logs(20, Started)
		}, Jobs},
	})
	for name, tell := range map[string]func(*story){
		"no command ran": func(s *story) { race(s, "succeeded") },
		"only the older call's own job ran": func(s *story) {
			older, _ := race(s, "succeeded")
			older.as("b").logs(14, Started, Succeeded)
		},
		"the job vanished":    func(s *story) { race(s, "") },
		"cancelled by nobody": func(s *story) { race(s, "cancelled") },
	} {
		t.Run(name, func(t *testing.T) {
			s := about(Key{})
			tell(s)
			if got := Check(s.Evidence); len(got) != 2 || got[0].Promise != Jobs || got[1].Promise != Jobs {
				t.Errorf("got %v, want a violation of %q for each call", got, Jobs)
			}
		})
	}
}

func TestHealth(t *testing.T) {
	says := func(text string) func(*story) {
		return func(s *story) { s.call(Other, 0, 1).with(func(c *Call) { c.Stderr = text }) }
	}
	starved := func(text string) func(*story) {
		return func(s *story) { s.call(Other, 0, 1).with(func(c *Call) { c.Stderr, c.Starved = text, true }) }
	}
	const noThread = "runtime: failed to create new OS thread\nfatal error: newosproc\n"
	hear(t, []trial{
		{"a bystander left in peace", Key{}, func(s *story) { s.Bystanders = []Bystander{{Name: "b"}} }, kept},
		{"a bystander signalled", Key{}, func(s *story) { s.Bystanders = []Bystander{{"b", "signal: terminated"}} }, Harmless},
		{"no thread in a shortage", Key{}, starved(noThread), kept},
		{"no descriptor in a shortage", Key{}, starved("fatal error: runtime: netpollinit failed\n"), kept},
		{"no thread without a shortage", Key{}, says(noThread), NoPanic},
		{"a panic in a shortage", Key{}, starved(noThread + "panic: runtime error\n"), NoPanic},
		{"another crash in a shortage", Key{}, starved("fatal error: concurrent map writes\n"), NoPanic},
		{"exit 0 for a failure", Key{}, func(s *story) { s.call(Run, 0, 9).logs(1, Started, Failed) }, Statuses},
		{"refused, yet ran", Key{}, func(s *story) { s.ran(0, 1, 2).exits(statusRefused) }, Statuses},
		{"a stuck key", Key{}, func(s *story) { s.Calls[0].Status, s.Marks = statusRefused, nil }, Unstuck},
		{"a stuck job", Key{}, func(s *story) { s.job(Schedule, "a", "running") }, Unstuck},
		{"a hung process", Key{}, func(s *story) { s.Hung = []string{"pid 7: run"} }, Unstuck},
		{"a warning", Key{}, says("guard: warning: job a: its runner failed: signal: killed\n"), kept},
		{"a panic", Key{}, says("guard: busy\npanic: runtime error\n"), NoPanic},
		{"a runner's panic", Key{}, says("warning: job a: its runner failed: exit status 2\n"), NoPanic},
		{"a crash in a log", Key{}, func(s *story) { s.Logs = map[string]string{"worker.log": "fatal error: concurrent map writes"} }, NoPanic},
	})
}

func TestMarksSurviveTheLog(t *testing.T) {
	mark := Mark{Call: 9_999_999, Attempt: 3, PID: 1 << 22, Event: Succeeded, At: 20 * 365 * 24 * time.Hour, Job: "3sag2tmmwtsg4f", Slots: "10,11,12", Fence: math.MaxUint64, Remaining: 99_999}
	direct := Mark{Call: 1, Event: Started}
	got, err := ParseMarks(slices.Concat(mark.Line(), direct.Line()))
	if err != nil || !slices.Equal(got, []Mark{mark, direct}) {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := ParseMarks(slices.Concat(mark.Line(), mark.Line()[:40])); err == nil || !strings.Contains(err.Error(), "line 2") {
		t.Errorf("a torn line gave %v", err)
	}
}

// Package checker judges a round of the fault campaign by what its commands logged.
//
// It imports nothing of guard's, so a mistake in the rules cannot be repeated here. Each check reports
// only what the evidence proves, however long any process was kept off the CPU.
package checker

import (
	"fmt"
	"slices"
	"time"
)

// Instant is a reading of the monotonic clock, which all processes share.
type Instant = time.Duration

// Quota is Count starts in a span of Per.
type Quota struct {
	Count int
	Per   time.Duration
}

// Key is the rules that every call on one key was given.
type Key struct {
	Name string
	// Slots is zero for unlimited concurrency.
	Slots    int
	Cooldown time.Duration
	Limits   []Quota
	// Rate applies if Burst is not zero.
	Rate  Quota
	Burst int
}

// Verb is what a call asked of guard.
type Verb string

// The verbs that the checks tell apart.
const (
	Run      Verb = "run"
	Defer    Verb = "run --defer"
	Schedule Verb = "schedule"
	Replace  Verb = "schedule --replace"
	// Park schedules a job for long after the round, so that nothing may start, end or drop it.
	Park   Verb = "park"
	Cancel Verb = "cancel"
	Reset  Verb = "reset"
	// Prune is one that drops ended jobs of any age.
	Prune Verb = "prune"
	// Reclaim asks for a key to itself, once all faults and other calls are over.
	Reclaim Verb = "reclaim"
	// Postpone schedules a job in the store of a drill. It is judged as a Postponed, and not by the storm's listing.
	Postpone Verb = "postpone"
	// Probe asks for the key of a Vacancy or an Overrun.
	Probe Verb = "probe"
	Other Verb = "other"
)

// Killed is the Status of a call that died of a signal.
const Killed = -1

// Call is one guard process, as seen by whoever launched it.
type Call struct {
	ID   int
	Verb Verb
	Args []string
	Key  string
	// Job is the one that guard acknowledged, or that was to be cancelled.
	Job   string
	Delay time.Duration
	// Wait is the --wait of a Probe.
	Wait time.Duration
	// Starved is set if the call, or a process that it started, was kept short of processes or descriptors.
	Starved bool
	// Launched is read before the process starts, and Ended after it has gone.
	Launched, Ended Instant
	Status          int
	Stderr          string
}

// Job is a row of guard's own listing.
type Job struct {
	ID    string `json:"id"`
	Key   string `json:"key"`
	State string `json:"state"`
	Note  string `json:"note"`
}

// Open reports whether the job has yet to end.
func (j Job) Open() bool { return j.State == "pending" || j.State == "running" }

// Evidence is all that is known of a round.
type Evidence struct {
	Keys  []Key
	Calls []Call
	Marks []Mark `json:"-"`
	// Jobs is the listing after the workers had ample time to finish.
	Jobs []Job
	// Logs are the files in which a process that nobody launched directly may have complained, by name.
	Logs map[string]string
	// Hung describes the processes that should have ended by themselves, and did not.
	Hung       []string
	Bystanders []Bystander
	// The rest comes from drills, whose stores and processes no other fault touches.
	Vacancies []Vacancy
	Overruns  []Overrun
	Postponed []Postponed
}

// Promise names a check.
type Promise string

// The promises.
const (
	Slots     Promise = "slots"
	Quotas    Promise = "quota"
	Cooldowns Promise = "cooldown"
	Once      Promise = "once"
	Jobs      Promise = "jobs"
	Statuses  Promise = "status"
	Unstuck   Promise = "stuck"
	NoPanic   Promise = "panic"
	Harmless  Promise = "bystander"
	Admits    Promise = "free key"
	Timeouts  Promise = "timeout"
	NoLoss    Promise = "lost job"
)

// Violation is a promise that was provably broken.
type Violation struct {
	Promise Promise
	Detail  string
}

func (v Violation) String() string { return string(v.Promise) + ": " + v.Detail }

type inquiry struct {
	Evidence
	// runs are by call id.
	runs map[int]*run
	// jobRuns are by job id.
	jobRuns    map[string]*run
	violations []Violation
}

func (q *inquiry) report(promise Promise, format string, values ...any) {
	q.violations = append(q.violations, Violation{promise, fmt.Sprintf(format, values...)})
}

// Check returns every violation in the evidence.
func Check(evidence Evidence) []Violation {
	q := &inquiry{Evidence: evidence, runs: gatherRuns(evidence)}
	q.matchRunsToJobs()
	for _, key := range q.Keys {
		runs := q.runsOf(key)
		resets := q.calls(func(c Call) bool { return c.Verb == Reset && c.Key == key.Name })
		q.checkSlots(key, runs)
		q.checkCooldown(key, runs, resets)
		q.checkQuotas(key, runs, resets)
		q.checkReclaimed(key)
	}
	q.checkOnce()
	q.checkJobs()
	q.checkCancels()
	q.checkStatuses()
	q.checkNothingHangs()
	q.checkPanics()
	q.checkBystanders()
	q.checkVacancies()
	q.checkOverruns()
	q.checkPostponed()
	return q.violations
}

func (q *inquiry) calls(wanted func(Call) bool) []Call {
	var found []Call
	for _, call := range q.Calls {
		if wanted(call) {
			found = append(found, call)
		}
	}
	return found
}

// Overlaps reports whether the call may have taken effect between two instants.
func (c Call) Overlaps(from, to Instant) bool { return c.Launched <= to && c.Ended >= from }

func anyOverlaps(calls []Call, from, to Instant) bool {
	return slices.ContainsFunc(calls, func(c Call) bool { return c.Overlaps(from, to) })
}

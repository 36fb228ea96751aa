// Package checker judges a round of the fault campaign by what its commands logged.
//
// It imports nothing of guard's, so a mistake in the rules cannot be repeated here. Each check reports
// only what the evidence proves, however long any process was kept off the CPU.
package checker

import (
	"fmt"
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
	// Leased is set on Redis, where a holder can lose its slot to an outage.
	Leased bool
	Keys   []Key
	Calls  []Call
	Marks  []Mark `json:"-"`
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
	Lulls     []Lull
}

// Promise names a check.
type Promise string

// The promises.
const (
	Slots     Promise = "slots"
	Numbers   Promise = "slot number"
	Pauses    Promise = "pause"
	Cancels   Promise = "cancel"
	Outputs   Promise = "output"
	Inputs    Promise = "input"
	Order     Promise = "after"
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
	jobRuns map[string]*run
	// listed are the rows of Jobs, by id.
	listed     map[string]Job
	violations []Violation
}

func (q *inquiry) report(promise Promise, format string, values ...any) {
	q.violations = append(q.violations, Violation{promise, fmt.Sprintf(format, values...)})
}

// Check returns every violation in the evidence.
func Check(evidence Evidence) []Violation {
	q := &inquiry{Evidence: evidence, runs: gatherRuns(evidence), listed: map[string]Job{}}
	for _, job := range q.Jobs {
		q.listed[job.ID] = job
	}
	q.matchRunsToJobs()
	for _, key := range q.Keys {
		runs := q.runsOf(key)
		resets := q.calls(func(c Call) bool { return c.Verb == Reset && c.Key == key.Name })
		q.checkSlots(key, runs)
		q.checkSlotNumbers(key, runs)
		q.checkPauses(key, runs)
		q.checkKeyCancels(key, runs)
		q.checkCooldown(key, runs, resets)
		q.checkQuotas(key, runs, resets)
		q.checkReclaimed(key)
	}
	q.checkOnce()
	q.checkJobs()
	q.checkCancels()
	q.checkReruns()
	q.checkDependants()
	q.checkStatuses()
	q.checkStreams()
	q.checkJoins()
	q.checkNothingHangs()
	q.checkPanics()
	q.checkBystanders()
	q.checkVacancies()
	q.checkOverruns()
	q.checkPostponed()
	q.checkLulls()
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

// Package checker judges a round of the fault campaign by what its commands logged.
//
// It imports nothing of guard's, so a mistake in the rules cannot be repeated here. Each check reports
// only what the evidence proves, however long any process was kept off the CPU.
package checker

import (
	"cmp"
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
	// Forgets is set if the key is dropped, with its history, whenever it is idle.
	Forgets bool
	// Ledger is set on a key of one slot, which nobody resets, and whose one limit outlasts the round.
	Ledger bool
}

// Job is a row of guard's own listing.
type Job struct {
	ID    string `json:"id"`
	Key   string `json:"key"`
	State string `json:"state"`
	Note  string `json:"note"`
	// FinishedAt is by the wall clock.
	FinishedAt time.Time `json:"finished_at"`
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
	// History is read last of all.
	History   []Row
	FullDisks []Span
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
	Backlogs  []Backlog
	// Usurped are the keys whose holder was stopped until another run had taken its slot.
	Usurped []string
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
	Histories Promise = "history"
	Fences    Promise = "fence"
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

func newInquiry(evidence Evidence) *inquiry {
	// Racing commands do not log in the order of their stamps.
	evidence.Marks = slices.SortedStableFunc(slices.Values(evidence.Marks), func(a, b Mark) int { return cmp.Compare(a.At, b.At) })
	return &inquiry{Evidence: evidence, runs: gatherRuns(evidence), listed: map[string]Job{}}
}

// Check returns every violation in the evidence.
func Check(evidence Evidence) []Violation {
	q := newInquiry(evidence)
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
		q.checkLedger(key, runs)
		q.checkFence(key)
		q.checkReclaimed(key)
	}
	for _, key := range q.Usurped {
		q.checkFence(Key{Name: key})
	}
	q.checkOnce()
	q.checkJobs()
	q.checkHistory()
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
	q.checkBacklogs()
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

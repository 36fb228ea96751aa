package checker

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// Vacancy is a key of one slot whose holder has gone. Probes ask for it until one is admitted or comes too late.
type Vacancy struct {
	Key string
	// Despite is the fault that stood while they asked.
	Despite string
	// Due is the instant from which no caller may be turned away.
	Due Instant
}

// Covers reports whether a probe was still asking when the key was due. It goes by the wait that guard
// was given and not by how long the call took, so a slow machine cannot make a violation.
func (v Vacancy) Covers(probe Call) bool { return probe.Launched+probe.Wait >= v.Due }

func (q *inquiry) probes(key string) []Call {
	return q.calls(func(c Call) bool { return c.Verb == Probe && c.Key == key })
}

func (q *inquiry) checkOneSlot(name string) {
	key := Key{Name: name, Slots: 1}
	q.checkSlots(key, q.runsOf(key))
}

func (q *inquiry) checkVacancies() {
	for _, v := range q.Vacancies {
		q.checkOneSlot(v.Key)
		probes := q.probes(v.Key)
		if late := slices.IndexFunc(probes, func(c Call) bool { return c.Status != 0 && v.Covers(c) }); late >= 0 {
			q.report(Admits, "key %s was free (%s), but call %d exited %d: %q", v.Key, v.Despite, probes[late].ID, probes[late].Status, probes[late].Stderr)
		} else if !slices.ContainsFunc(probes, func(c Call) bool { return c.Status == 0 }) {
			q.report(Admits, "key %s was free (%s), but admitted nobody", v.Key, v.Despite)
		}
	}
}

// Overrun is a command that would go on far beyond its timeout, on a key of one slot, and whose guard was killed.
type Overrun struct {
	// Guard is the call that was killed.
	Guard   Call
	Timeout time.Duration
	// Survived is set if the command was still there after the last probe.
	Survived bool
	// Outcomes are those in the key's history by then.
	Outcomes []string
}

func (q *inquiry) checkOverruns() {
	for _, o := range q.Overruns {
		q.checkOneSlot(o.Guard.Key)
		if fault := q.faultOfOverrun(o); fault != "" {
			q.report(Timeouts, "call %d on key %s was killed with a timeout of %s, and %s", o.Guard.ID, o.Guard.Key, o.Timeout, fault)
		}
	}
}

// faultOfOverrun knows only that the timeout began at some instant in the killed guard's life.
func (q *inquiry) faultOfOverrun(o Overrun) string {
	earliest, latest := o.Guard.Launched+o.Timeout, o.Guard.Ended+o.Timeout
	for _, probe := range q.probes(o.Guard.Key) {
		switch r := q.runs[probe.ID]; {
		case r != nil && r.first+grain < earliest:
			return "its key was given away before the deadline"
		case probe.Launched > latest && probe.Status != 0:
			return "a call after the deadline did not go on: " + strconv.Quote(probe.Stderr)
		}
	}
	switch {
	case o.Survived:
		return "its command outlived a call after the deadline"
	case !slices.Contains(o.Outcomes, "timeout"):
		return fmt.Sprintf("the history has no timeout, only %q", o.Outcomes)
	}
	return ""
}

// Postponed is a job that came due during a fault that has passed. A worker has had ample time since.
type Postponed struct {
	// Job is its last row in the listing.
	Job
	Despite string
}

func (q *inquiry) checkPostponed() {
	for _, job := range q.Postponed {
		if q.jobRuns[job.ID] == nil {
			q.report(NoLoss, "job %s never ran (%s), and is listed as %q: %q", job.ID, job.Despite, job.State, job.Note)
		}
	}
}

package checker

import (
	"maps"
	"regexp"
	"slices"
)

func (q *inquiry) checkStatuses() {
	for _, call := range q.calls(Call.runsAtOnce) {
		switch r := q.runs[call.ID]; {
		case call.Verb == Join && r == nil:
		case call.Verb == Section && call.Status == statusNotHolder && !q.Leased:
			q.report(Statuses, "call %d could not release the key that it had acquired: %q", call.ID, call.Stderr)
		case call.Status == 0 && (r == nil || !r.succeeded):
			q.report(Statuses, "call %d exited 0, but its command did not succeed", call.ID)
		case call.Status == statusRefused && r != nil && !q.mayBeStopped(call):
			q.report(Statuses, "call %d was refused, but its command started", call.ID)
		}
	}
}

func (q *inquiry) checkReclaimed(key Key) {
	complaint := "nobody asked"
	for _, call := range q.calls(func(c Call) bool { return c.Verb == Reclaim && c.Key == key.Name }) {
		if call.Status == 0 {
			return
		}
		complaint = call.Stderr
	}
	q.report(Unstuck, "key %s could not be had afterwards: %q", key.Name, complaint)
}

func (q *inquiry) checkNothingHangs() {
	parked := q.calls(func(c Call) bool { return c.Verb == Park })
	for _, job := range q.Jobs {
		if job.Open() && !slices.ContainsFunc(parked, func(c Call) bool { return c.Key == job.Key }) {
			q.report(Unstuck, "job %s on key %s is still %s: %q", job.ID, job.Key, job.State, job.Note)
		}
	}
	for _, process := range q.Hung {
		q.report(Unstuck, "this never ended: %s", process)
	}
}

// Bystander is a process that has nothing to do with guard.
type Bystander struct {
	Name string
	// Harm is what became of it, and is empty if it lived undisturbed until it was told to leave.
	Harm string
}

func (q *inquiry) checkBystanders() {
	for _, b := range q.Bystanders {
		if b.Harm != "" {
			q.report(Harmless, "%s was signalled (%s)", b.Name, b.Harm)
		}
	}
}

// crash also matches a worker's word that a runner exited as Go does on a panic, since its stderr may be lost.
var crash = regexp.MustCompile(`(?m)(panic: |fatal error: |WARNING: DATA RACE|runner failed: exit status 2$).*`)

// starvation matches the ways in which Go's runtime dies for want of a thread or a descriptor, which no program can catch.
var starvation = regexp.MustCompile(`(?m)fatal error: (newosproc|runtime: (netpollinit|eventfd) failed)$|runner failed: exit status 2$`)

func (q *inquiry) checkPanics() {
	for _, call := range q.Calls {
		stderr := call.Stderr
		if call.Starved {
			stderr = starvation.ReplaceAllString(stderr, "")
		}
		if line := crash.FindString(stderr); line != "" {
			q.report(NoPanic, "call %d: %s", call.ID, line)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(q.Logs)) {
		if line := crash.FindString(q.Logs[name]); line != "" {
			q.report(NoPanic, "%s: %s", name, line)
		}
	}
}

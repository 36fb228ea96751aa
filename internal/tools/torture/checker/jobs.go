package checker

import (
	"cmp"
	"fmt"
	"slices"
)

// checkOnce covers every call, as a job that was stored but never acknowledged must not be repeated either.
func (q *inquiry) checkOnce() {
	for _, call := range q.Calls {
		r := q.runs[call.ID]
		if r == nil {
			continue
		}
		for i := 1; i < len(r.starts); i++ {
			if previous, next := r.starts[i-1], r.starts[i]; next.Attempt <= previous.Attempt {
				q.report(Once, "call %d (job %q) started attempt %d as pid %d, after attempt %d as pid %d",
					call.ID, call.Job, next.Attempt, next.PID, previous.Attempt, previous.PID)
			}
		}
	}
}

// matchRunsToJobs also reports a job that ran the commands of two calls.
func (q *inquiry) matchRunsToJobs() {
	q.jobRuns = map[string]*run{}
	for _, call := range q.Calls {
		r := q.runs[call.ID]
		if r == nil || r.asJob == "" {
			continue
		}
		if other := q.jobRuns[r.asJob]; other != nil {
			q.report(Once, "job %s ran the commands of both call %d and call %d", r.asJob, other.ID, r.ID)
			continue
		}
		q.jobRuns[r.asJob] = r
	}
}

// checkJobs judges a job by the command that ran under its id, which need not be that of the call that was told the id.
// Of two --defer calls that race, the older may be given the later one's job, even if the later one is killed
// before it prints the id. The job that the older call had stored by then may still run, under an id that nobody was told.
func (q *inquiry) checkJobs() {
	for _, call := range q.calls(func(c Call) bool { return c.Job != "" && c.Job != c.Target && c.Verb != Postpone }) {
		if fault := cmp.Or(q.mixUp(call), q.faultOf(call, q.listed[call.Job])); fault != "" {
			q.report(Jobs, "job %s of call %d %s", call.Job, call.ID, fault)
		}
	}
}

// mixUp says how a call's job and its command were parted, unless a race of deferred calls explains that.
func (q *inquiry) mixUp(call Call) string {
	if r := q.jobRuns[call.Job]; r != nil && r.ID != call.ID && !mayYield(call, r.Call) {
		return fmt.Sprintf("ran the command of call %d", r.ID)
	}
	yielded := slices.ContainsFunc(q.Calls, func(other Call) bool { return mayYield(call, other) })
	if r := q.runs[call.ID]; r != nil && r.asJob != call.Job && !yielded {
		return fmt.Sprintf("had its command run as job %q", r.asJob)
	}
	return ""
}

// mayYield reports whether a call may have been given the job of another.
func mayYield(call, other Call) bool {
	rivals := call.ID != other.ID && call.Verb == Defer && other.Verb == Defer && call.Key == other.Key
	return rivals && other.Overlaps(call.Launched, call.Ended)
}

// faultOf compares an acknowledged job's row, which is zero if it has none, with what its command did.
func (q *inquiry) faultOf(call Call, job Job) string {
	r := q.jobRuns[call.Job]
	switch {
	case r != nil && r.first+grain < r.due:
		return "started before it was due"
	case call.Verb == Park && job.State != "pending":
		return "is not yet due, but is no longer pending"
	case job.ID == "" && !q.mayBeDropped(call):
		return "has vanished"
	case job.State == "succeeded" && (r == nil || !r.succeeded):
		return "is listed as succeeded, but its command did not succeed"
	case r != nil && (job.State == "expired" || job.State == "pending"):
		return "is listed as " + job.State + ", but its command started"
	case job.State == "cancelled" && !q.mayBeCancelled(call):
		return "is listed as cancelled, but nobody cancelled or replaced it"
	}
	return ""
}

// since reports whether another call of this sort was still under way after the job's own was launched.
func (q *inquiry) since(call Call, sort func(Call) bool) bool {
	return slices.ContainsFunc(q.Calls, func(c Call) bool { return c.ID != call.ID && c.Ended >= call.Launched && sort(c) })
}

// supersedes is false for two calls that share a job, or each would excuse the loss of the other's.
func supersedes(later, call Call) bool {
	return later.Key == call.Key && later.Job != call.Job && (later.Verb == Replace || later.Verb == Defer && call.Verb == Defer)
}

// mayBeDropped knows that a job leaves no record when another takes its place.
func (q *inquiry) mayBeDropped(call Call) bool {
	neverStarted := q.jobRuns[call.Job] == nil
	return q.since(call, func(c Call) bool { return c.Verb == Prune || neverStarted && supersedes(c, call) })
}

func (q *inquiry) mayBeCancelled(call Call) bool {
	neverStarted := q.jobRuns[call.Job] == nil
	return q.since(call, func(c Call) bool {
		return c.Verb == Cancel && c.Target == call.Job || neverStarted && supersedes(c, call) || c.stopsRunsOf(call)
	}) || neverStarted && slices.ContainsFunc(call.After, func(id string) bool { return q.listed[id].State != "succeeded" })
}

func (q *inquiry) checkCancels() {
	for _, cancel := range q.calls(func(c Call) bool { return c.Verb == Cancel && c.Status == 0 }) {
		if r := q.jobRuns[cancel.Target]; r != nil && r.last > cancel.Ended {
			q.report(Jobs, "job %s of call %d was alive %s after call %d had cancelled it", cancel.Target, r.ID, r.last-cancel.Ended, cancel.ID)
		}
	}
}

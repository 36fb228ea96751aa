package checker

import "slices"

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

func (q *inquiry) checkJobs() {
	listed := map[string]Job{}
	for _, job := range q.Jobs {
		listed[job.ID] = job
	}
	for _, call := range q.calls(func(c Call) bool { return c.Job != "" && c.Verb != Cancel }) {
		if fault := q.faultOf(call, listed[call.Job]); fault != "" {
			q.report(Jobs, "job %s of call %d %s", call.Job, call.ID, fault)
		}
	}
}

// faultOf compares an acknowledged job's row, which is zero if it has none, with what its command did.
func (q *inquiry) faultOf(call Call, job Job) string {
	r := q.runs[call.ID]
	switch {
	case r != nil && r.first+grain < call.Launched+call.Delay:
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

func supersedes(later, call Call) bool {
	return later.Key == call.Key && (later.Verb == Replace || later.Verb == Defer && call.Verb == Defer)
}

// mayBeDropped knows that a deferred job leaves no record when another takes its place.
func (q *inquiry) mayBeDropped(call Call) bool {
	superseded := call.Verb == Defer && q.runs[call.ID] == nil
	return q.since(call, func(c Call) bool { return c.Verb == Prune || superseded && supersedes(c, call) })
}

func (q *inquiry) mayBeCancelled(call Call) bool {
	neverStarted := q.runs[call.ID] == nil
	return q.since(call, func(c Call) bool {
		return c.Verb == Cancel && c.Job == call.Job || neverStarted && supersedes(c, call)
	})
}

func (q *inquiry) checkCancels() {
	runOfJob := map[string]*run{}
	for _, r := range q.runs {
		runOfJob[r.Job] = r
	}
	for _, cancel := range q.calls(func(c Call) bool { return c.Verb == Cancel && c.Status == 0 }) {
		if r := runOfJob[cancel.Job]; r != nil && r.last > cancel.Ended {
			q.report(Jobs, "job %s of call %d was alive %s after call %d had cancelled it", r.Job, r.ID, r.last-cancel.Ended, cancel.ID)
		}
	}
}

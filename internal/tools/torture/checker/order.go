package checker

import "slices"

func (c Call) hasMoved() bool { return c.Verb == Reschedule && c.Status == 0 && c.Job == c.Target }

// dueOf is the soonest that a call's command may start. Of the calls that may have set a job's time, it leaves out
// those that a successful move has certainly overruled.
func dueOf(call Call, all []Call) Instant {
	setters := []Call{call}
	for _, c := range all {
		if c.Verb == Reschedule && c.Target == call.Job && c.ID != call.ID {
			setters = append(setters, c)
		}
	}
	var times []Instant
	for _, setter := range setters {
		overrules := func(c Call) bool { return c.hasMoved() && c.Launched > setter.Ended }
		if setter.Status != 0 || !slices.ContainsFunc(setters, overrules) {
			times = append(times, setter.Launched+setter.Delay)
		}
	}
	return slices.Min(times)
}

// checkReruns wants reschedule to move a job or, once that has ended, to store another, and never both.
func (q *inquiry) checkReruns() {
	for _, call := range q.calls(func(c Call) bool { return c.Verb == Reschedule }) {
		original, rerun := q.jobRuns[call.Target], q.runs[call.ID]
		switch hasStored := rerun != nil || call.Job != "" && call.Job != call.Target; {
		case rerun != nil && call.hasMoved():
			q.report(Once, "call %d moved job %s, and also had it run again as job %s", call.ID, call.Target, rerun.asJob)
		case hasStored && original != nil && original.last > call.Ended:
			q.report(Once, "call %d stored job %s again, before that had ended", call.ID, call.Target)
		}
	}
}

func (q *inquiry) checkDependants() {
	for _, call := range q.calls(func(c Call) bool { return q.runs[c.ID] != nil }) {
		for _, id := range call.After {
			prerequisite, row := q.jobRuns[id], q.listed[id]
			switch {
			case prerequisite == nil || !prerequisite.succeeded || row.ID != "" && row.State != "succeeded":
				q.report(Order, "call %d started, though job %s did not succeed", call.ID, id)
			case prerequisite.last > q.runs[call.ID].first:
				q.report(Order, "call %d started before job %s had succeeded", call.ID, id)
			}
		}
	}
}

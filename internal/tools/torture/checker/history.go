package checker

import (
	"fmt"
	"slices"
	"time"
)

// historyLength is how many rows guard keeps of a key, at least.
const historyLength = 1000

// Row is an entry of guard's own history.
type Row struct {
	Key     string `json:"key"`
	ID      string `json:"id"`
	Job     string `json:"job"`
	Outcome string `json:"outcome"`
	Reason  string `json:"reason"`
}

// Span is a time on the wall clock during which the disk was full.
type Span struct{ From, To time.Time }

// rowDelay is how far the writing of a job's row may be from the job's end, on a crowded machine.
const rowDelay = 2 * time.Second

// checkHistory covers the jobs of the storm and of each Backlog, all of which had ended when the history was read.
func (q *inquiry) checkHistory() {
	rows := map[string][]Row{}
	for _, row := range q.History {
		rows[row.Key] = append(rows[row.Key], row)
	}
	for _, call := range q.calls(q.hasEndedJob) {
		if fault := q.faultOfRows(call, rows[call.Key]); fault != "" {
			q.report(Histories, "job %s of call %d %s", call.Job, call.ID, fault)
		}
	}
}

// hasEndedJob leaves a job that never ended to checkNothingHangs. A parked job is cancelled after the last listing.
func (q *inquiry) hasEndedJob(c Call) bool {
	if c.Verb == Postpone {
		return slices.ContainsFunc(q.Backlogs, func(b Backlog) bool { return b.Cancel.Key == c.Key })
	}
	return c.Job != "" && c.Job != c.Target && (c.Verb == Park || !q.listed[c.Job].Open())
}

func (q *inquiry) faultOfRows(call Call, ofKey []Row) string {
	rows := slices.DeleteFunc(slices.Clone(ofKey), func(row Row) bool { return row.ID != call.Job && row.Job != call.Job })
	job, isListed := q.listed[call.Job]
	// Only a replacement or a prune takes a job of the storm off the listing.
	isDropped := !isListed && call.Verb != Postpone
	mayBePruned := call.Verb != Postpone && q.since(call, func(c Call) bool { return c.Verb == Prune })
	mayBeForgotten := mayBePruned || len(ofKey) >= historyLength || q.forgets(call.Key)
	// guard gives up a row rather than a run.
	hadNoRoom := slices.ContainsFunc(q.FullDisks, func(full Span) bool {
		return job.FinishedAt.After(full.From.Add(-rowDelay)) && job.FinishedAt.Before(full.To.Add(rowDelay))
	})
	switch {
	case len(rows) > 1:
		return fmt.Sprintf("has %d rows in the history: %v", len(rows), rows)
	case len(rows) == 0 && (mayBeForgotten || isDropped || hadNoRoom):
		return ""
	case len(rows) == 0:
		return "has no row in the history"
	case isDropped && (rows[0].Reason == "interrupted" || rows[0].Outcome == "rejected") && q.jobRuns[call.Job] == nil:
		// The job was still pending when its runner, which had the key's answer, was killed or overtaken.
		return ""
	case isDropped && !mayBePruned:
		return fmt.Sprintf("left the listing as if it was replaced, but has the row %v", rows[0])
	case rows[0].ID != rows[0].Job:
		return fmt.Sprintf("has a row with two ids: %v", rows[0])
	case hadNoRoom && rows[0].Reason == "interrupted":
		return ""
	case isListed && (job.State == "succeeded") != (rows[0].Outcome == "succeeded"):
		return fmt.Sprintf("is listed as %s, but its row says %s", job.State, rows[0].Outcome)
	}
	return ""
}

func (q *inquiry) forgets(key string) bool {
	return slices.ContainsFunc(q.Keys, func(k Key) bool { return k.Name == key && k.Forgets })
}

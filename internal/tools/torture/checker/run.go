package checker

import (
	"cmp"
	"slices"
)

const (
	statusNotHolder = 1
	statusRefused   = 75
	statusTimedOut  = 124
)

// run is what the commands of one call logged. Its slot was certainly held from first to last: that
// is so between attempts too, and a command that was killed counts up to its last sign of life.
type run struct {
	Call
	first, last Instant
	starts      []start
	// due is the soonest that it may have been admitted.
	due       Instant
	succeeded bool
	// asJob is the job as which it ran. That may differ from the job that its call was told of: see checkJobs.
	asJob string
}

// leftResult is true only where the run's guard certainly saw it succeed, and recorded that.
func (r *run) leftResult() bool {
	return (r.Verb == Run || r.Verb == Join) && r.Status == 0 && r.Stderr == ""
}

// start is one attempt. Guard charged it to the quotas at some instant from earliest to At.
type start struct {
	Mark
	earliest Instant
	cost     int
}

func gatherRuns(evidence Evidence) map[int]*run {
	calls := map[int]Call{}
	for _, call := range evidence.Calls {
		calls[call.ID] = call
	}
	runs := map[int]*run{}
	for _, mark := range evidence.Marks {
		call := calls[mark.Call]
		// Only a timeout promises that descendants are gone. Otherwise they are daemons, which hold nothing.
		if mark.Event == ChildAlive && call.Status != statusTimedOut {
			continue
		}
		r := runs[mark.Call]
		if r == nil {
			due := dueOf(call, evidence.Calls)
			r = &run{Call: call, first: mark.At, last: due, due: due, asJob: mark.Job}
			runs[mark.Call] = r
		}
		if mark.Event == Started {
			r.starts = append(r.starts, start{Mark: mark, earliest: min(r.last, mark.At)})
		}
		r.last, r.succeeded = mark.At, r.succeeded || mark.Event == Succeeded
	}
	return runs
}

// runsOf lists a key's runs in the order in which they began, each with its Share of that key.
func (q *inquiry) runsOf(key Key) []*run {
	var runs []*run
	for _, call := range q.Calls {
		if share, found := call.shareOf(key.Name); found && q.runs[call.ID] != nil {
			r := *q.runs[call.ID]
			r.Share = share
			runs = append(runs, &r)
		}
	}
	slices.SortFunc(runs, func(a, b *run) int { return cmp.Compare(a.first, b.first) })
	return runs
}

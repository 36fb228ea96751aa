package guard

import (
	"time"

	"guard/internal/keys"
	"guard/internal/rules"
)

// The outcomes that only a Summary has, since such a call leaves no run in the history.
const (
	Joined   rules.Outcome = "joined"
	Deferred rules.Outcome = "deferred"
)

// Summary is how a call ended, for the program that made it: its row of history, and what only the caller needs.
type Summary struct {
	Row keys.Row
	// Key is the call's own, and RefusedBy the one that refused it.
	Key, RefusedBy string
	RetryAt        time.Time
	Fence          int64
	Slots          []int
	Error          string
}

// Held is the ending of an acquire that has its key.
var Held = Ending{}.as(rules.Succeeded, 0)

func summaryOf(run rules.Holder) Summary {
	return Summary{Row: keys.Row{Result: rules.Result{ID: run.RunID(), Host: run.Host, StartedAt: run.StartedAt}}, Fence: run.Fence, Slots: run.Slots}
}

// Summarize describes the call, given how it ended.
func (c *Call) Summarize(ending Ending) Summary {
	s, run := c.summary, c.summary.Row
	s.Key = c.Spec.Key
	if ending.Err != nil {
		s.Error = ending.Err.Error()
	}
	if refusal := ending.Refusal; refusal.Record != nil {
		s.Row, s.RefusedBy, s.RetryAt = refusal.Row(c.Spec.Key), refusal.Record.Key, refusal.RetryAt
		s.Row.Outcome = ending.Outcome
	} else if run.Outcome != Joined {
		s.Row.Result = ending.Recorded()
		s.Row.ID, s.Row.Host, s.Row.StartedAt, s.Row.FinishedAt = run.ID, run.Host, run.StartedAt, run.FinishedAt
	}
	return s
}

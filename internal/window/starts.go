package window

import (
	"slices"
	"time"
)

// Starts is when a key's runs started, and what each cost: from 1 to timespec.MaxCount.
// While every cost is 1 it is stored as the times alone.
type Starts struct {
	Times StartTimes `json:"starts,omitempty"`
	Costs Costs      `json:"costs,omitempty"`
}

// A start is one entry of Starts, with its time in Unix milliseconds.
type start struct {
	at   int64
	cost int
}

// never is later than any wait, and can still be written as JSON.
func never() time.Time { return time.Date(9999, time.January, 1, 0, 0, 0, 0, time.UTC) }

func (s Starts) list() []start {
	starts := make([]start, 0, len(s.Times)) // A start takes at least a byte.
	costs := costReader{rest: s.Costs}
	for at := range s.Times.entries() {
		starts = append(starts, start{at, costs.next()})
	}
	return starts
}

// Valid reports whether the times and the costs are whole, and belong together.
func (s Starts) Valid() bool {
	count, valid := s.Times.check()
	return valid && s.Costs.validFor(count)
}

// Newest is the time of the latest start, or zero.
func (s Starts) Newest() time.Time { return s.Times.Newest() }

// Clamp moves starts that lie in the future, after the clock was set back, to now.
func (s Starts) Clamp(now time.Time) Starts { return Starts{s.Times.Clamp(now), s.Costs} }

// Add records a start.
func (s Starts) Add(now time.Time, cost int) Starts {
	return Starts{s.Times.Add(now), s.Costs.add(cost)}
}

// Remove takes back the start that was added at that time and cost, unless Trim has merged it.
func (s Starts) Remove(addedAt time.Time, cost int) Starts {
	starts := s.list()
	i := slices.Index(starts, start{stamp(addedAt), cost})
	if i < 0 {
		return s
	}
	var stamps []int64
	var costs costWriter
	for _, kept := range slices.Delete(starts, i, i+1) {
		stamps = append(stamps, kept.at)
		costs.write(kept.cost)
	}
	return Starts{pack(stamps), costs.costs()}
}

// Usage is the state of one sliding window.
type Usage struct {
	Remaining int
	// ResetAt is when Remaining next grows; now, if the window is empty.
	ResetAt time.Time
}

// Usage judges a window in which the starts of any span may cost at most limit.
func (s Starts) Usage(limit int, span time.Duration, now time.Time) Usage {
	remaining, oldest, edge := limit, int64(0), now.Add(-span).UnixMilli()
	costs := costReader{rest: s.Costs}
	for at := range s.Times.entries() {
		if remaining <= 0 || at <= edge {
			break
		}
		remaining, oldest = remaining-costs.next(), at
	}
	if remaining == limit {
		return Usage{Remaining: limit, ResetAt: now}
	}
	return Usage{Remaining: max(remaining, 0), ResetAt: time.UnixMilli(oldest).Add(span)}
}

// ReadyAt is when a start of that cost fits the window: now, if it fits already.
// For more than the limit, that is never.
func (s Starts) ReadyAt(limit int, span time.Duration, cost int, now time.Time) time.Time {
	if cost > limit {
		return never()
	}
	// The start fits just when a window that is smaller by cost-1 has room for 1.
	if usage := s.Usage(limit-(cost-1), span, now); usage.Remaining == 0 {
		return usage.ResetAt
	}
	return now
}

package rules

import (
	"cmp"
	"time"
)

// Health is a key's state in a word.
type Health string

// The words, each of which outranks those before it.
const (
	HealthOK      Health = "ok"
	HealthRunning Health = "running"
	HealthFailing Health = "failing"
	HealthOverdue Health = "overdue"
	HealthPaused  Health = "paused"
)

// Expectation is how often a key should succeed. A key that never has counts from Since.
type Expectation struct {
	Every time.Duration `json:"every_ns"`
	Since time.Time     `json:"since"`
}

// Expect sets how often a success is expected. Zero ends the expectation.
func (r *Record) Expect(every time.Duration, now time.Time) {
	switch {
	case every == 0:
		r.Expected = nil
	case r.Expected == nil:
		r.Expected = &Expectation{Every: every, Since: now}
	default:
		r.Expected.Every = every
	}
}

// IsOverdue reports whether no success has ended for longer than is expected.
func (r *Record) IsOverdue(now time.Time) bool {
	return r.Expected != nil && now.Sub(cmp.Or(r.SucceededAt, r.Expected.Since)) > r.Expected.Every
}

// NeedsAttention reports whether the key is failing or overdue, even if it is paused too.
func (r *Record) NeedsAttention(now time.Time) bool { return r.Failures > 0 || r.IsOverdue(now) }

// HealthOf sums up a record and the decision about it.
func HealthOf(r *Record, d Decision, now time.Time) Health {
	switch {
	case d.Reason == Paused:
		return HealthPaused
	case r.IsOverdue(now):
		return HealthOverdue
	case r.Failures > 0:
		return HealthFailing
	case len(r.Holders) > 0:
		return HealthRunning
	}
	return HealthOK
}

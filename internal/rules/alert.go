package rules

import (
	"slices"
	"time"

	"guard/internal/pid"
)

// maxUnsent bounds the alerts that pile up while their command keeps failing. Past it, an old failure and a recovery are dropped.
const maxUnsent = 8

// Alerts is what --alert has said of a key, and has yet to say.
type Alerts struct {
	// Count is how many have been decided. Failures and recoveries alternate, so it is odd until the key has recovered.
	Count int `json:"count,omitempty"`
	// Unsent are oldest first.
	Unsent []Alert `json:"unsent,omitempty"`
	// Sender is the one call that may send them, until SendBy.
	Sender *Sender `json:"sender,omitempty"`
}

// Alert is one change of a key's health.
type Alert struct {
	// Number counts a key's alerts from 1.
	Number int `json:"number"`
	// Result is the key's last at the time. Failures counts those in a row with it, and FailuresBefore without it.
	Result         Result `json:"result"`
	Failures       int    `json:"failures,omitempty"`
	FailuresBefore int    `json:"failures_before,omitempty"`
}

// Health is what the alert announces.
func (a Alert) Health() Health {
	if a.Number%2 == 1 {
		return HealthFailing
	}
	return HealthOK
}

// Sender is a call that is running the command of an alert.
type Sender struct {
	ID     string       `json:"id"`
	Guard  pid.Identity `json:"guard"`
	SendBy time.Time    `json:"send_by"`
}

// IsSending is false once the sender has died or has run out of time.
func (s Sender) IsSending(now time.Time) bool {
	return s.SendBy.After(now) && s.Guard.Liveness() != pid.Dead
}

// IsRaised reports whether the latest alert was of a failure.
func (a Alerts) IsRaised() bool { return a.Count%2 == 1 }

// DecideAlert adds an alert if the key has failed that many times in a row, or has recovered from that, since its last alert.
// It reports whether any is unsent. A call with no --alert gives zero, and leaves the decision to the next call that has one.
func (r *Record) DecideAlert(after int) (anyUnsent bool) {
	if after == 0 || r.Last == nil {
		return false
	}
	// A success is no recovery until its hook has succeeded too.
	inHook := slices.ContainsFunc(r.Holders, func(h Holder) bool { return h.Ended && h.RunID() == r.Last.ID })
	a := &r.Alerts
	if a.IsRaised() && r.Failures == 0 && !inHook || !a.IsRaised() && r.Failures >= after {
		a.Count++
		a.Unsent = append(a.Unsent, Alert{Number: a.Count, Result: *r.Last, Failures: r.Failures, FailuresBefore: max(r.Failures-1, r.Recovered)})
	}
	if len(a.Unsent) > maxUnsent {
		// The first may be on its way.
		a.Unsent = slices.Delete(a.Unsent, 1, 3)
	}
	return len(a.Unsent) > 0
}

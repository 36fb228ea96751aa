package rules

import (
	"errors"
	"slices"
	"time"

	"guard/internal/timespec"
)

// baselineStarts are kept whatever the rules, so that a limit added later counts recent runs.
const baselineStarts = 100

// maxRemembered bounds the different rates and periods that a key tracks.
const maxRemembered = 16

// Memory is the most that any call has asked a key to remember. Until a reset it only grows, so
// that a caller with short rules cannot erase what one with longer rules needs.
type Memory struct {
	Starts   int               `json:"starts,omitempty"`
	Window   time.Duration     `json:"window_ns,omitempty"`
	Cooldown time.Duration     `json:"cooldown_ns,omitempty"`
	Failure  time.Duration     `json:"failure_cooldown_ns,omitempty"`
	Periods  []timespec.Period `json:"periods,omitempty"`
}

func (m Memory) validate() error {
	if !spansValid(m.Window, m.Cooldown, m.Failure) {
		return errors.New("its memory is out of range")
	}
	for _, period := range m.Periods {
		if err := period.Validate(); err != nil {
			return err
		}
	}
	return nil
}

// Adopt notes the policy of a call, allowed or not.
func (r *Record) Adopt(p Policy) {
	r.Policy = p
	r.Remember(p)
}

// Remember makes the record keep what a policy needs.
func (r *Record) Remember(p Policy) {
	m := &r.Memory
	m.Cooldown, m.Failure = max(m.Cooldown, p.Cooldown), max(m.Failure, p.FailureCooldown, p.FailureCooldownMax)
	for _, limit := range p.Limits {
		m.Starts, m.Window = max(m.Starts, limit.Count), max(m.Window, limit.Per)
	}
	if p.HasRate() && r.bucketIndex(p) < 0 {
		r.Buckets = newest(append(r.Buckets, p.fullBucket().ReplayStarts(r.Starts, r.Newest())))
	}
	if p.hasPeriod() && !slices.Contains(m.Periods, p.OncePer) {
		m.Periods = newest(append(m.Periods, p.OncePer))
	}
}

func newest[T any](items []T) []T { return items[max(0, len(items)-maxRemembered):] }

// NeededUntil is when the last rule is done with the record. It is false for a pause or a period with no end, and for a key that is expected to run.
func (r *Record) NeededUntil() (time.Time, bool) {
	until := latest(r.UsedAt,
		r.SuccessEnd.Add(r.Memory.Cooldown), r.FailureEnd.Add(r.Memory.Failure))
	if r.Memory.Window > 0 {
		until = latest(until, r.Starts.Newest().Add(r.Memory.Window))
	}
	for _, bucket := range r.Buckets {
		until = latest(until, bucket.FullAt)
	}
	if !r.SuccessStart.IsZero() {
		for _, period := range r.Memory.Periods {
			until = latest(until, period.End(r.SuccessStart))
		}
	}
	bounded := r.Expected == nil && !r.IsContested && until.Before(timespec.Never)
	if r.Pause != nil {
		return latest(until, r.Pause.Until()), bounded && r.Pause.For > 0
	}
	return until, bounded
}

// Reach is the longest that a run starting or ending now could matter to the policy.
func (p Policy) Reach(now time.Time) time.Duration {
	var r Record
	r.Remember(p)
	return r.Reach(now)
}

// Reach is the longest that a run starting or ending now could matter to a rule.
func (r *Record) Reach(now time.Time) time.Duration {
	reach := max(r.Memory.Window, r.Memory.Cooldown, r.Memory.Failure)
	for _, bucket := range r.Buckets {
		reach = max(reach, bucket.Refill())
	}
	for _, period := range r.Memory.Periods {
		reach = max(reach, period.End(now).Sub(now))
	}
	return min(reach, timespec.MaxDuration)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

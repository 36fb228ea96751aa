package rules

import (
	"slices"
	"time"

	"guard/internal/timespec"
	"guard/internal/window"
)

// Reason is the rule that refuses a call.
type Reason string

// The reasons, as hooks and JSON spell them.
const (
	Busy     Reason = "busy"
	Cooldown Reason = "cooldown"
	Period   Reason = "period"
	Limit    Reason = "limit"
	Rate     Reason = "rate"
	Paused   Reason = "paused"
)

// Standing is a caller's relation to the others on its key.
type Standing int

const (
	// First has nobody ahead of it in line.
	First Standing = iota
	// Behind must let earlier waiters go first.
	Behind
	// Retrying already holds a slot, and needs only quota.
	Retrying
)

// Decision is the answer to one call.
type Decision struct {
	// Reason is empty when the call may run.
	Reason Reason
	// Quota is the limit or rate that Reason refers to.
	Quota timespec.Quota
	// RetryAt is when the call will be allowed. It is zero when that depends on someone else.
	RetryAt time.Time
	// NotBefore is the soonest that the call could be allowed.
	NotBefore time.Time
	// Blockers are holders of which at least one must end first.
	Blockers []Holder
	// LapsesAt, unless zero, is when Blockers may stop being in the way although none has ended.
	LapsesAt time.Time
}

// Allowed reports whether the call may run.
func (d Decision) Allowed() bool { return d.Reason == "" }

// Judge applies a policy to a settled record. Every way of asking ends up here.
func Judge(p Policy, r *Record, standing Standing, now time.Time) Decision {
	d := Decision{NotBefore: now}
	// Of the rules that end at a known time, the one that ends last is the reason.
	blockUntil := func(until time.Time, reason Reason, quota timespec.Quota) {
		if until.After(d.NotBefore) {
			d = Decision{Reason: reason, Quota: quota, RetryAt: until, NotBefore: until}
		}
	}
	for _, limit := range p.Limits {
		if usage := r.Starts.Usage(limit.Count, limit.Per, now); usage.Remaining == 0 {
			blockUntil(usage.ResetAt, Limit, limit)
		}
	}
	if p.HasRate() {
		blockUntil(r.Bucket(p, now).ReadyAt(), Rate, p.Rate)
	}
	if standing == Retrying {
		return d
	}
	blockUntil(r.SuccessEnd.Add(p.Cooldown), Cooldown, timespec.Quota{})
	blockUntil(r.FailureEnd.Add(p.FailureCooldown), Cooldown, timespec.Quota{})
	if p.hasPeriod() && !r.SuccessStart.IsZero() {
		blockUntil(p.OncePer.End(r.SuccessStart), Period, timespec.Quota{})
	}

	if d.Blockers = blockers(p, r, now); len(d.Blockers) > 0 {
		d.Reason, d.RetryAt = Busy, time.Time{}
		if p.hasPeriod() {
			d.LapsesAt = p.OncePer.End(now)
		} else if !slices.ContainsFunc(r.Holders, func(h Holder) bool { return h.Ended }) {
			// The end that frees the slot will itself start a cooldown.
			d.NotBefore = latest(d.NotBefore, now.Add(min(p.Cooldown, p.FailureCooldown)))
		}
	} else if standing == Behind && d.Allowed() {
		d.Reason = Busy
	}
	if r.Pause != nil {
		d.Reason, d.RetryAt = Paused, time.Time{}
		if r.Pause.For > 0 {
			d.NotBefore = latest(d.NotBefore, r.Pause.Until())
			d.RetryAt = d.NotBefore
		}
	}
	return d
}

func blockers(p Policy, r *Record, now time.Time) []Holder {
	// A run under way may yet be this period's one success, however many slots there are.
	if p.hasPeriod() {
		for _, holder := range r.Holders {
			if !holder.Ended && p.OncePer.End(holder.StartedAt).After(now) {
				return []Holder{holder}
			}
		}
	}
	if p.Concurrency != Unlimited && len(r.Holders) >= p.Concurrency {
		return slices.Clone(r.Holders[:p.Concurrency])
	}
	return nil
}

// Bucket is the state of the policy's token bucket.
func (r *Record) Bucket(p Policy, now time.Time) window.Bucket {
	if i := r.bucketIndex(p); i >= 0 {
		return r.Buckets[i]
	}
	return p.fullBucket().Replay(r.Starts, now)
}

func (r *Record) bucketIndex(p Policy) int {
	if !p.HasRate() {
		return -1
	}
	own := p.fullBucket()
	return slices.IndexFunc(r.Buckets, func(b window.Bucket) bool {
		return b.Interval == own.Interval && b.Burst == own.Burst
	})
}

// Allowance is what is left of one limit.
type Allowance struct {
	timespec.Quota
	window.Usage
}

// Allowances gives the state of each of the policy's limits.
func (r *Record) Allowances(p Policy, now time.Time) []Allowance {
	allowances := make([]Allowance, len(p.Limits))
	for i, limit := range p.Limits {
		allowances[i] = Allowance{limit, r.Starts.Usage(limit.Count, limit.Per, now)}
	}
	return allowances
}

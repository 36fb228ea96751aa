package window

import (
	"slices"
	"time"
)

// Bucket is a token bucket, kept as the time at which it is full again.
// With no count of tokens to top up, no stretch of time can be credited twice.
type Bucket struct {
	// Interval is the time that one token takes to come back.
	Interval time.Duration `json:"interval_ns"`
	Burst    int           `json:"burst"`
	FullAt   time.Time     `json:"full_at"`
	// OverdrawnAt is the last start that found too few tokens. No start up to it is refunded.
	OverdrawnAt time.Time `json:"overdrawn_at,omitzero"`
}

// NewBucket returns a full bucket. The interval is rounded up, so the rate is never exceeded.
func NewBucket(count int, per time.Duration, burst int) Bucket {
	return Bucket{Interval: (per + time.Duration(count) - 1) / time.Duration(count), Burst: burst}
}

// Refill is the time from empty to full.
func (b Bucket) Refill() time.Duration { return b.Interval * time.Duration(b.Burst) }

// Clamp leaves the bucket no worse than empty, whatever the clock did.
func (b Bucket) Clamp(now time.Time) Bucket {
	if empty := now.Add(b.Refill()); b.FullAt.After(empty) {
		b.FullAt = empty
	}
	return b
}

// ReadyFor is when the bucket holds cost whole tokens. For more than the burst, that is never.
func (b Bucket) ReadyFor(cost int) time.Time {
	if cost > b.Burst {
		return never()
	}
	return b.FullAt.Add(b.refillOf(cost) - b.Refill())
}

// refillOf is the time that so many tokens take to come back. Stopping at the burst rules out overflow.
func (b Bucket) refillOf(tokens int) time.Duration {
	return b.Interval * time.Duration(min(tokens, b.Burst))
}

// Tokens counts the whole tokens in the bucket.
func (b Bucket) Tokens(now time.Time) int {
	if !b.FullAt.After(now) {
		return b.Burst
	}
	return int((b.Refill() - b.Clamp(now).FullAt.Sub(now)) / b.Interval)
}

// SpendN takes cost tokens. A bucket with too few is left empty: it does not run into debt.
func (b Bucket) SpendN(now time.Time, cost int) Bucket {
	if b.ReadyFor(cost).After(now) {
		b.OverdrawnAt = now
	}
	if b.FullAt.Before(now) {
		b.FullAt = now
	}
	b.FullAt = b.FullAt.Add(b.refillOf(cost))
	return b.Clamp(now)
}

// RefundN returns the tokens spent at that time, except those that may have come back by themselves.
func (b Bucket) RefundN(spentAt, now time.Time, cost int) Bucket {
	cameBack := max(now.Sub(spentAt), 0).Truncate(b.Interval)
	if owed := b.refillOf(cost) - cameBack; owed > 0 && b.OverdrawnAt.Before(spentAt) {
		b.FullAt = b.FullAt.Add(-owed)
	}
	return b
}

// ReplayStarts spends the cost of each start, so that a change of rate mints nothing.
func (b Bucket) ReplayStarts(starts Starts, now time.Time) Bucket {
	for _, start := range slices.Backward(starts.list()) {
		b = b.SpendN(time.UnixMilli(min(start.at, now.UnixMilli())).UTC(), start.cost)
	}
	return b
}

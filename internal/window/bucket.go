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
	// OverdrawnAt is the last start that found no whole token, and so cannot be refunded one.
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

// ReadyAt is when the bucket holds a whole token.
func (b Bucket) ReadyAt() time.Time { return b.FullAt.Add(b.Interval - b.Refill()) }

// Tokens counts the whole tokens in the bucket.
func (b Bucket) Tokens(now time.Time) int {
	if !b.FullAt.After(now) {
		return b.Burst
	}
	return int((b.Refill() - b.Clamp(now).FullAt.Sub(now)) / b.Interval)
}

// Spend takes a token. An empty bucket stays empty: it does not run into debt.
func (b Bucket) Spend(now time.Time) Bucket {
	if b.ReadyAt().After(now) {
		b.OverdrawnAt = now
	}
	if b.FullAt.Before(now) {
		b.FullAt = now
	}
	b.FullAt = b.FullAt.Add(b.Interval)
	return b.Clamp(now)
}

// Refund returns the token spent at that time, unless it may have come back by itself.
func (b Bucket) Refund(spentAt, now time.Time) Bucket {
	if now.Before(spentAt.Add(b.Interval)) && b.OverdrawnAt.Before(spentAt) {
		b.FullAt = b.FullAt.Add(-b.Interval)
	}
	return b
}

// Replay spends a token for each start in the log, so that a change of rate mints nothing.
func (b Bucket) Replay(log Log, now time.Time) Bucket {
	for _, at := range slices.Backward(log.stamps()) {
		b = b.Spend(time.UnixMilli(min(at, now.UnixMilli())).UTC())
	}
	return b
}

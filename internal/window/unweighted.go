package window

import "time"

// These methods are for callers whose starts all cost 1.

// Valid is Starts.Valid.
func (l Log) Valid() bool { return Starts{Times: l}.Valid() }

// Remove is Starts.Remove at a cost of 1.
func (l Log) Remove(start time.Time) Log { return Starts{Times: l}.Remove(start, 1).Times }

// Trim is Starts.Trim, for an atMost so small that no starts are merged.
func (l Log) Trim(atLeast, atMost int, since time.Time) Log {
	return Starts{Times: l}.Trim(atLeast, atMost, since).Times
}

// Usage is Starts.Usage.
func (l Log) Usage(limit int, span time.Duration, now time.Time) Usage {
	return Starts{Times: l}.Usage(limit, span, now)
}

// ReadyAt is ReadyFor at a cost of 1.
func (b Bucket) ReadyAt() time.Time { return b.ReadyFor(1) }

// Spend is SpendN at a cost of 1.
func (b Bucket) Spend(now time.Time) Bucket { return b.SpendN(now, 1) }

// Refund is RefundN at a cost of 1.
func (b Bucket) Refund(spentAt, now time.Time) Bucket { return b.RefundN(spentAt, now, 1) }

// Replay is ReplayStarts at a cost of 1.
func (b Bucket) Replay(log Log, now time.Time) Bucket {
	return b.ReplayStarts(Starts{Times: log}, now)
}

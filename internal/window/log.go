// Package window is the arithmetic of quotas: an exact sliding window and a token bucket.
package window

import (
	"encoding/binary"
	"iter"
	"slices"
	"time"
)

// Log is a list of start times, newest first: a varint of Unix milliseconds, then one for each gap.
// A start takes one to three bytes, and no question needs more than one pass.
type Log []byte

// stamp rounds up, so that a start never leaves a window early.
func stamp(t time.Time) int64 { return t.Add(time.Millisecond - 1).UnixMilli() }

// entries yields each stamp with the offset at which it ends.
func (l Log) entries() iter.Seq2[int64, int] {
	return func(yield func(int64, int) bool) {
		var at int64
		for offset := 0; offset < len(l); {
			value, size := binary.Uvarint(l[offset:])
			if size <= 0 {
				return
			}
			if offset == 0 {
				at = int64(value)
			} else {
				at -= int64(value)
			}
			offset += size
			if !yield(at, offset) {
				return
			}
		}
	}
}

func (l Log) stamps() []int64 {
	var stamps []int64
	for at := range l.entries() {
		stamps = append(stamps, at)
	}
	return stamps
}

func pack(stamps []int64) Log {
	var log Log
	for i, at := range stamps {
		if i > 0 {
			at = stamps[i-1] - at
		}
		log = binary.AppendUvarint(log, uint64(at))
	}
	return log
}

// Valid reports whether the log is whole, and in order.
func (l Log) Valid() bool {
	const year10000 = 253402300800000
	read, previous := 0, int64(year10000)
	for at, end := range l.entries() {
		if at < 0 || at > previous {
			return false
		}
		read, previous = end, at
	}
	return read == len(l)
}

// Newest is the time of the latest start, or zero.
func (l Log) Newest() time.Time {
	for at := range l.entries() {
		return time.UnixMilli(at)
	}
	return time.Time{}
}

// Clamp moves starts that lie in the future, after the clock was set back, to now.
func (l Log) Clamp(now time.Time) Log {
	limit := stamp(now)
	if l.Newest().UnixMilli() <= limit {
		return l
	}
	stamps := l.stamps()
	for i := range stamps {
		stamps[i] = min(stamps[i], limit)
	}
	return pack(stamps)
}

// Add records a start.
func (l Log) Add(now time.Time) Log {
	l = l.Clamp(now)
	added := binary.AppendUvarint(make(Log, 0, len(l)+2*binary.MaxVarintLen64), uint64(stamp(now)))
	for newest, end := range l.entries() {
		return append(binary.AppendUvarint(added, uint64(stamp(now)-newest)), l[end:]...)
	}
	return added
}

// Remove takes back the start that was added at that time.
func (l Log) Remove(start time.Time) Log {
	stamps := l.stamps()
	if i := slices.Index(stamps, stamp(start)); i >= 0 {
		return pack(slices.Delete(stamps, i, i+1))
	}
	return l
}

// Trim keeps the newest atLeast starts and, up to atMost in all, those made after since.
func (l Log) Trim(atLeast, atMost int, since time.Time) Log {
	count, length, edge := 0, 0, since.UnixMilli()
	for at, end := range l.entries() {
		if count >= atLeast && (count >= atMost || at <= edge) {
			break
		}
		count, length = count+1, end
	}
	return l[:length]
}

// Usage is the state of one sliding window.
type Usage struct {
	Remaining int
	// ResetAt is when Remaining next grows; now, if the window is empty.
	ResetAt time.Time
}

// Usage judges a window of at most limit starts in any span.
func (l Log) Usage(limit int, span time.Duration, now time.Time) Usage {
	count, oldest, edge := 0, int64(0), now.Add(-span).UnixMilli()
	for at := range l.entries() {
		if count == limit || at <= edge {
			break
		}
		count, oldest = count+1, at
	}
	if count == 0 {
		return Usage{Remaining: limit, ResetAt: now}
	}
	return Usage{Remaining: limit - count, ResetAt: time.UnixMilli(oldest).Add(span)}
}

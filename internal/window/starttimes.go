// Package window is the arithmetic of quotas: a sliding window and a token bucket.
package window

import (
	"encoding/binary"
	"iter"
	"time"
)

// StartTimes is a list of start times, newest first: a varint of Unix milliseconds, then one for each gap.
// A start takes one to three bytes, and no question needs more than one pass.
type StartTimes []byte

// stamp rounds up, so that a start never leaves a window early.
func stamp(t time.Time) int64 { return t.Add(time.Millisecond - 1).UnixMilli() }

// entries yields each stamp with the offset at which it ends.
func (l StartTimes) entries() iter.Seq2[int64, int] {
	return func(yield func(int64, int) bool) {
		newest, end := binary.Uvarint(l)
		if end <= 0 {
			return
		}
		for at := int64(newest); yield(at, end) && end < len(l); {
			// A long log has short gaps, and reading those here is much quicker than binary.Uvarint.
			switch {
			case l[end] < 0x80:
				at, end = at-int64(l[end]), end+1
			case end+1 < len(l) && l[end+1] < 0x80:
				at, end = at-(int64(l[end]&0x7f)|int64(l[end+1])<<7), end+2
			default:
				gap, size := binary.Uvarint(l[end:])
				if size <= 0 {
					return
				}
				at, end = at-int64(gap), end+size
			}
		}
	}
}

func (l StartTimes) stamps() []int64 {
	var stamps []int64
	for at := range l.entries() {
		stamps = append(stamps, at)
	}
	return stamps
}

func pack(stamps []int64) StartTimes {
	var log StartTimes
	for i, at := range stamps {
		if i > 0 {
			at = stamps[i-1] - at
		}
		log = binary.AppendUvarint(log, uint64(at))
	}
	return log
}

// check counts the starts, and reports whether the log is whole and in order.
func (l StartTimes) check() (count int, valid bool) {
	const year10000 = 253402300800000
	read, previous := 0, int64(year10000)
	for at, end := range l.entries() {
		if at < 0 || at > previous {
			return 0, false
		}
		count, read, previous = count+1, end, at
	}
	return count, read == len(l)
}

// Newest is the time of the latest start, or zero.
func (l StartTimes) Newest() time.Time {
	for at := range l.entries() {
		return time.UnixMilli(at)
	}
	return time.Time{}
}

// Clamp moves starts that lie in the future, after the clock was set back, to now.
func (l StartTimes) Clamp(now time.Time) StartTimes {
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
func (l StartTimes) Add(now time.Time) StartTimes {
	l = l.Clamp(now)
	added := binary.AppendUvarint(make(StartTimes, 0, len(l)+2*binary.MaxVarintLen64), uint64(stamp(now)))
	for newest, end := range l.entries() {
		return append(binary.AppendUvarint(added, uint64(stamp(now)-newest)), l[end:]...)
	}
	return added
}

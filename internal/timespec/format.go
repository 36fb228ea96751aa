package timespec

import (
	"math"
	"strconv"
	"time"
)

// FormatDuration writes d exactly and compactly: "1m30s", "1d", "500ms", "0s".
// ParseDuration reads back every value from 0 to MaxDuration.
func FormatDuration(d time.Duration) string {
	if d == 0 {
		return "0s"
	}
	var text []byte
	left := uint64(d) // Unsigned, as the lowest Duration has no opposite.
	if d < 0 {
		text, left = append(text, '-'), -left
	}
	for _, unit := range [...]struct {
		name   string
		length time.Duration
	}{
		{"d", day}, {"h", time.Hour}, {"m", time.Minute}, {"s", time.Second},
		{"ms", time.Millisecond}, {"us", time.Microsecond}, {"ns", time.Nanosecond},
	} {
		if count := left / uint64(unit.length); count > 0 {
			text = append(strconv.AppendUint(text, count, 10), unit.name...)
			left %= uint64(unit.length)
		}
	}
	return string(text)
}

// Roughly writes d for people, in at most two units: "350ms", "59s", "3h12m".
// It rounds up, so that waiting for the time shown is enough. A negative
// duration is "0s".
func Roughly(d time.Duration) string {
	step := precision(d)
	// Time.Sub saturates at the largest Duration, where rounding up would overflow.
	d = min(max(d, 0), math.MaxInt64-step)
	return FormatDuration((d + step - 1).Truncate(step))
}

// Elapsed is Roughly for time that has passed. It rounds to the nearest, and
// keeps tenths of a second up to ten seconds.
func Elapsed(d time.Duration) string {
	if d = max(d, 0); d >= time.Second && d < 10*time.Second {
		return d.Round(100 * time.Millisecond).String()
	}
	return Roughly(d.Round(precision(d)))
}

func precision(d time.Duration) time.Duration {
	switch {
	case d < time.Second:
		return time.Millisecond
	case d < time.Hour:
		return time.Second
	case d < day:
		return time.Minute
	}
	return time.Hour
}

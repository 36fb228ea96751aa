package timespec

import (
	"testing"
	"time"
)

func TestElapsedRoundsToTheNearest(t *testing.T) {
	for span, want := range map[time.Duration]string{
		-time.Second:                "0s",
		4400 * time.Microsecond:     "4ms",
		1003 * time.Millisecond:     "1s",
		1260 * time.Millisecond:     "1.3s",
		59600 * time.Millisecond:    "1m",
		3*time.Hour + 5*time.Second: "3h",
	} {
		if got := Elapsed(span); got != want {
			t.Errorf("Elapsed(%v) = %q, want %q", span, got, want)
		}
	}
}

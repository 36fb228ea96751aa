package keys

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"guard/internal/state"
)

func TestSleepEndsByWhicheverClockIsAhead(t *testing.T) {
	t.Parallel()
	// The wall clock jumps 90.5 seconds into a sleep of an hour.
	const jumpAfter = 90500 * time.Millisecond
	for _, c := range []struct {
		name        string
		jump, awake time.Duration
	}{
		{"no jump", 0, time.Hour},
		{"suspended past the end", 8 * time.Hour, 91 * time.Second},
		{"suspended for part of it", 20 * time.Minute, 40 * time.Minute},
		{"set back", -8 * time.Hour, time.Hour},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				began := time.Now()
				wallClock := func() time.Time {
					if time.Since(began) < jumpAfter {
						return time.Now()
					}
					return time.Now().Add(c.jump)
				}
				if done := sleepBy(t.Context(), time.Hour, time.Second, wallClock); !done || time.Since(began) != c.awake {
					t.Errorf("returned %t after %s awake, want %s", done, time.Since(began), c.awake)
				}
			})
		})
	}
}

func TestSleepEndsWithItsContext(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		const timeout = 1500 * time.Millisecond
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		began := time.Now()
		if done := Sleep(ctx, state.Forever); done || time.Since(began) != timeout {
			t.Errorf("returned %t after %s", done, time.Since(began))
		}
	})
}

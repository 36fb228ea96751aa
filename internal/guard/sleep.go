package guard

import (
	"context"
	"time"
)

// sleepSlice bounds how late a sleep ends after the machine was suspended, when timers stand still.
const sleepSlice = time.Second

// Sleep returns true when the span has passed on either the wall clock or the monotonic one,
// and false if ctx ends first.
func Sleep(ctx context.Context, span time.Duration) bool {
	return sleepBy(ctx, span, sleepSlice, func() time.Time { return time.Now().Round(0) })
}

func sleepBy(ctx context.Context, span, slice time.Duration, wallClock func() time.Time) bool {
	began, wallBegan := time.Now(), wallClock()
	for {
		left := span - max(time.Since(began), wallClock().Sub(wallBegan))
		if left <= 0 {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-time.After(min(left, slice)):
		}
	}
}

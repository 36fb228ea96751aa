package keys

import (
	"context"
	"time"

	"golang.org/x/sys/unix"
)

// sleepSlice bounds how late a sleep ends after the machine was suspended, when timers stand still.
const sleepSlice = time.Second

// timerGrain is how late one of Go's timers can be. A paced line would lose that much on every start.
const timerGrain = time.Millisecond

// Sleep returns true when the span has passed on either the wall clock or the monotonic one,
// and false if ctx ends first.
func Sleep(ctx context.Context, span time.Duration) bool {
	return sleepBy(ctx, span, sleepSlice, func() time.Time { return time.Now().Round(0) })
}

func sleepBy(ctx context.Context, span, slice time.Duration, wallClock func() time.Time) bool {
	began, wallBegan := time.Now(), wallClock()
	left := func() time.Duration { return span - max(time.Since(began), wallClock().Sub(wallBegan)) }
	for ctx.Err() == nil {
		if rest := left(); rest > 0 && rest <= timerGrain {
			_, _ = unix.Select(0, nil, nil, nil, new(unix.NsecToTimeval(rest.Nanoseconds())))
		}
		wait := left()
		if wait <= 0 {
			return true
		} else if wait > timerGrain {
			wait = min(wait-timerGrain, slice)
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		}
	}
	return false
}

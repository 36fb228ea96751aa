//go:build linux

package main

import (
	"context"
	"math/rand/v2"
	"time"
)

const ms = time.Millisecond

type dice struct{ *rand.Rand }

func (d dice) percent(chance int) bool { return d.IntN(100) < chance }

func (d dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.Int64N(int64(most-least)))
}

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// pick chooses by a number rolled beforehand, so that the dice do not depend on how many choices there are.
func pick[T any](roll int, choices []T) (choice T, found bool) {
	if len(choices) == 0 {
		return choice, false
	}
	return choices[roll%len(choices)], true
}

// sleep reports whether ctx is still going.
func sleep(ctx context.Context, span time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(span):
	}
	return ctx.Err() == nil
}

package guard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"guard/internal/keys"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/timespec"
)

const (
	// defaultMaxDelay is where the doubling stops, unless the first delay is already longer.
	defaultMaxDelay = time.Hour
	// rulesRecheck is how soon a retry that waits for quota or a pause notices a reset or a resume.
	rulesRecheck = 2 * time.Second
	// longWait is the shortest such wait that is said unasked.
	longWait = 5 * time.Second
)

// retries is what comes between a run's attempts.
type retries struct {
	call  *Call
	used  int
	delay time.Duration
	stdin stdinMark
	// offsets are those of the files that the caller opened for reading on further descriptors.
	offsets map[int]int64
}

func (r *retries) areLeft() bool { return r.used < r.call.Spec.Retries }

// shouldRetry reports whether another attempt follows one with that ending and error.
func (r *retries) shouldRetry(last Ending, err error) bool {
	wanted := r.call.Spec.RetryOn
	switch {
	case !r.areLeft():
		return false
	case err != nil:
		return NotStarted(err).IsShortage()
	case !last.Outcome.IsFailure() || last.signalled || last.Signal == syscall.SIGINT:
		return false
	}
	return len(wanted) == 0 || slices.Contains(wanted, last.Code()) || last.Outcome == rules.TimedOut && slices.Contains(wanted, RetryOnTimeout)
}

// nextDelay adds up to a quarter at random, so that callers who failed together do not retry together. It never passes a stated maximum.
func (r *retries) nextDelay() time.Duration {
	delay := r.delay + rand.N(r.delay/4+1)
	if most := r.call.Spec.RetryDelayMax; most != nil {
		r.delay = min(2*r.delay, *most)
		return min(delay, *most)
	}
	r.delay = max(r.delay, min(2*r.delay, defaultMaxDelay))
	return delay
}

// await sleeps off the delay, then waits for the rules and spends quota.
func (r *retries) await(ctx context.Context, slot *keys.Slot, attempt int) error {
	if attempt > 1 {
		if err := r.stdin.rewind(); err != nil {
			return err
		}
		// A rewind could disturb a loop that reads the same file beside guard.
		if !maps.Equal(r.offsets, proc.InputOffsets()) {
			return errors.New("a file on a descriptor beyond stdin has been read, and the next attempt would lack that part; open it inside the command")
		}
	}
	r.used++
	delay := r.nextDelay()
	r.call.Progress.Step(fmt.Sprintf("attempt %d follows in %s", attempt, timespec.Roughly(delay)))
	return r.call.Interruptibly(ctx, func(ctx context.Context) error {
		keys.Sleep(ctx, delay)
		return r.awaitRules(ctx, slot, attempt)
	})
}

func (r *retries) awaitRules(ctx context.Context, slot *keys.Slot, attempt int) error {
	began, maxWait := time.Now(), r.call.Spec.Wait
	for announced := (time.Time{}); ctx.Err() == nil; {
		v, err := slot.Recharge(ctx)
		if err != nil || v.Allowed() {
			return err
		}
		wait, what := v.RetryAt.Sub(v.Now), "quota"
		if v.Reason == rules.Paused {
			what = "a pause"
		}
		if maxWait > 0 && wait > maxWait-time.Since(began) {
			return fmt.Errorf("the wait of %s for %s is beyond --wait %s", timespec.Roughly(wait), what, timespec.FormatDuration(maxWait))
		}
		if !v.RetryAt.Equal(announced) {
			say := r.call.Progress.Step
			if wait >= longWait {
				say = r.call.Progress.Note
			}
			say(fmt.Sprintf("key %q is waiting for %s: attempt %d follows in %s", v.Record.Key, what, attempt, timespec.Roughly(wait)))
		}
		announced = v.RetryAt
		keys.Sleep(ctx, min(wait, rulesRecheck))
	}
	return context.Cause(ctx)
}

package window

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand"
	"slices"
	"testing"
	"time"
)

func logOf(offsets ...time.Duration) (log Log) {
	for _, offset := range offsets {
		log = log.Add(epoch.Add(offset))
	}
	return log
}

func TestUsage(t *testing.T) {
	t.Parallel()
	const s = time.Second
	for _, c := range []struct {
		name      string
		log       Log
		now       time.Duration
		remaining int
		resetAt   time.Duration
	}{
		{"an empty window resets now", nil, 5 * s, 3, 5 * s},
		{"a start counts at once", logOf(0), 0, 2, 60 * s},
		{"starts in one instant each count", logOf(0, 0, 0), 0, 0, 60 * s},
		{"a start counts to the last nanosecond", logOf(0, s, 2*s), 60*s - 1, 0, 60 * s},
		{"starts leave one by one", logOf(0, s, 2*s), 60 * s, 1, 61 * s},
		{"the turn of a minute frees nothing", logOf(57*s, 58*s, 59*s), 61 * s, 0, 117 * s},
		{"rounding never frees a start early", logOf(1, 1, 1), 60 * s, 0, 60*s + time.Millisecond},
		{"an overfull window waits for the surplus too", logOf(0, s, 2*s, 3*s, 4*s), 5 * s, 0, 62 * s},
	} {
		got := c.log.Usage(3, time.Minute, epoch.Add(c.now))
		if got.Remaining != c.remaining || !got.ResetAt.Equal(epoch.Add(c.resetAt)) {
			t.Errorf("%s: %d remain until %s, want %d until %s", c.name, got.Remaining, got.ResetAt.Sub(epoch), c.remaining, c.resetAt)
		}
	}
}

func TestEdits(t *testing.T) {
	t.Parallel()
	const s = time.Second
	log := logOf(0, s, s, 3*s)
	for _, c := range []struct {
		name      string
		got, want Log
	}{
		{"Remove takes the newest", log.Remove(epoch.Add(3 * s)), logOf(0, s, s)},
		{"Remove takes one of two alike", log.Remove(epoch.Add(s)), logOf(0, s, 3*s)},
		{"Remove ignores a stranger", log.Remove(epoch.Add(2 * s)), log},
		{"Remove finds a rounded start", logOf(1).Remove(epoch.Add(1)), nil},
		{"Clamp keeps the count", log.Clamp(epoch.Add(s / 2)), logOf(0, s/2, s/2, s/2)},
		{"Add after a step back stays in order", log.Add(epoch.Add(2 * s)), logOf(0, s, s, 2*s, 2*s)},
		{"Trim keeps the least, however old", log.Trim(2, 9, epoch.Add(time.Hour)), logOf(s, 3*s)},
		{"Trim keeps what is recent", log.Trim(1, 9, epoch), logOf(s, s, 3*s)},
		{"Trim stops at the most", log.Trim(1, 2, epoch.Add(-s)), logOf(s, 3*s)},
		{"no edit alters the original", log, logOf(0, s, s, 3*s)},
	} {
		if !slices.Equal(c.got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, c.got.stamps(), c.want.stamps())
		}
	}
}

func TestValid(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name  string
		log   Log
		valid bool
	}{
		{"empty", nil, true},
		{"whole", logOf(0, time.Second, time.Hour), true},
		{"cut inside a number", logOf(0)[:3], false},
		{"before 1970", binary.AppendUvarint(logOf(0), 1<<50), false},
		{"out of order", binary.AppendUvarint(logOf(0), math.MaxUint64), false},
		{"beyond any calendar", binary.AppendUvarint(nil, 1<<62), false},
	} {
		if got := c.log.Valid(); got != c.valid {
			t.Errorf("%s: Valid() = %t", c.name, got)
		}
	}
}

// naiveWindow remembers every start, oldest first.
type naiveWindow []time.Time

func nextMillisecond(t time.Time) time.Time {
	return t.Add(time.Millisecond - 1).Truncate(time.Millisecond)
}

func (w naiveWindow) pullBack(now time.Time) {
	for i, start := range w {
		if start.After(nextMillisecond(now)) {
			w[i] = nextMillisecond(now)
		}
	}
}

func (w naiveWindow) remaining(limit int, span time.Duration, now time.Time) int {
	for _, start := range w {
		if now.Sub(start) < span {
			limit--
		}
	}
	return max(limit, 0)
}

func TestLogMatchesANaiveWindowAcrossClockSteps(t *testing.T) {
	t.Parallel()
	forAllSeeds(t, func(random *rand.Rand) error {
		limit, span, now := 1+random.Intn(8), randomSpan(random), epoch
		var log Log
		var model naiveWindow
		for step := range 200 {
			now = now.Add(erratic(random, span))
			log = log.Clamp(now)
			model.pullBack(now)
			got, want := log.Usage(limit, span, now), model.remaining(limit, span, now)
			switch {
			case !log.Valid() || got.Remaining != want:
				return fmt.Errorf("step %d of %d/%s: %d remain, want %d", step, limit, span, got.Remaining, want)
			case got.ResetAt.Sub(now) >= span+time.Millisecond:
				return fmt.Errorf("step %d: blocked for %s, which is over one window", step, got.ResetAt.Sub(now))
			case want < limit && (model.remaining(limit, span, got.ResetAt.Add(-1)) != want || model.remaining(limit, span, got.ResetAt) <= want):
				return fmt.Errorf("step %d: the allowance does not grow at ResetAt", step)
			}
			// Another caller on the key may start even when this window is full.
			if want > 0 || random.Intn(10) == 0 {
				log, model = log.Add(now).Trim(limit, limit, now), append(model, nextMillisecond(now))
			}
		}
		return nil
	})
}

func TestNoSpanEverHoldsMoreThanTheLimit(t *testing.T) {
	t.Parallel()
	forAllSeeds(t, func(random *rand.Rand) error {
		limit, span, now := 1+random.Intn(8), randomSpan(random), epoch
		var log Log
		var starts []time.Time
		for range 200 {
			now = now.Add(forward(random, span))
			if log.Usage(limit, span, now).Remaining > 0 {
				log, starts = log.Add(now).Trim(0, limit, now.Add(-span)), append(starts, now)
			}
		}
		if len(starts) <= limit {
			return fmt.Errorf("only %d starts were allowed", len(starts))
		}
		for i, start := range starts[limit:] {
			if gap := start.Sub(starts[i]); gap < span {
				return fmt.Errorf("%d starts in %s, under a limit of %d/%s", limit+1, gap, limit, span)
			}
		}
		return nil
	})
}

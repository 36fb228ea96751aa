package window

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand"
	"slices"
	"testing"
	"time"

	"guard/internal/timespec"
)

// logOf makes starts that cost 1.
func logOf(offsets ...time.Duration) (log Starts) {
	for _, offset := range offsets {
		log = log.Add(epoch.Add(offset), 1)
	}
	return log
}

// costing makes one start a second, from the epoch on.
func costing(costs ...int) (log Starts) {
	for i, cost := range costs {
		log = log.Add(epoch.Add(time.Duration(i)*time.Second), cost)
	}
	return log
}

func TestUsage(t *testing.T) {
	t.Parallel()
	const s = time.Second
	for _, c := range []struct {
		name      string
		log       Starts
		now       time.Duration
		remaining int
		resetAt   time.Duration
	}{
		{"an empty window resets now", Starts{}, 5 * s, 3, 5 * s},
		{"a start counts at once", logOf(0), 0, 2, 60 * s},
		{"starts in one instant each count", logOf(0, 0, 0), 0, 0, 60 * s},
		{"a start counts to the last nanosecond", logOf(0, s, 2*s), 60*s - 1, 0, 60 * s},
		{"starts leave one by one", logOf(0, s, 2*s), 60 * s, 1, 61 * s},
		{"the turn of a minute frees nothing", logOf(57*s, 58*s, 59*s), 61 * s, 0, 117 * s},
		{"rounding never frees a start early", logOf(1, 1, 1), 60 * s, 0, 60*s + time.Millisecond},
		{"an overfull window waits for the surplus too", logOf(0, s, 2*s, 3*s, 4*s), 5 * s, 0, 62 * s},
		{"a start counts for its cost", costing(2), 0, 1, 60 * s},
		{"a cost leaves all at once", costing(2, 1), 60 * s, 2, 61 * s},
		{"a cost over the limit fills it", costing(1, timespec.MaxCount, 1), 5 * s, 0, 61 * s},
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
	log, weighted := logOf(0, s, s, 3*s), costing(1, 5, 5, 7)
	for _, c := range []struct {
		name      string
		got, want Starts
	}{
		{"Remove takes the newest", log.Remove(epoch.Add(3*s), 1), logOf(0, s, s)},
		{"Remove takes one of two alike", log.Remove(epoch.Add(s), 1), logOf(0, s, 3*s)},
		{"Remove ignores a stranger", log.Remove(epoch.Add(2*s), 1), log},
		{"Remove finds a rounded start", logOf(1).Remove(epoch.Add(1), 1), Starts{}},
		{"Clamp keeps the count", log.Clamp(epoch.Add(s / 2)), logOf(0, s/2, s/2, s/2)},
		{"Add after a step back stays in order", log.Add(epoch.Add(2*s), 1), logOf(0, s, s, 2*s, 2*s)},
		{"Trim keeps the least, however old", log.Trim(2, 9, epoch.Add(time.Hour)), logOf(s, 3*s)},
		{"Trim keeps what is recent", log.Trim(1, 9, epoch), logOf(s, s, 3*s)},
		{"Trim stops at the most", log.Trim(1, 2, epoch.Add(-s)), logOf(s, 3*s)},
		{"Remove takes a cost along", weighted.Remove(epoch.Add(3*s), 7), costing(1, 5, 5)},
		{"Remove tells starts apart by cost", costing(5).Add(epoch, 7).Remove(epoch, 5), costing(7)},
		{"Remove ignores another cost", weighted.Remove(epoch.Add(3*s), 5), weighted},
		{"Remove of the only cost leaves none", costing(1, 5, 1).Remove(epoch.Add(s), 5), logOf(0, 2*s)},
		{"Clamp keeps the costs", costing(5, 7).Clamp(epoch), costing(5).Add(epoch, 7)},
		{"Trim cuts a streak", weighted.Trim(2, 2, epoch), Starts{}.Add(epoch.Add(2*s), 5).Add(epoch.Add(3*s), 7)},
		{"Trim of the only cost leaves none", costing(5, 1, 1).Trim(2, 2, epoch), logOf(s, 2*s)},
		{"Trim can leave nothing", weighted.Trim(0, 0, epoch), Starts{}},
		{"no edit alters the original", log, logOf(0, s, s, 3*s)},
		{"nor its costs", weighted, costing(1, 5, 5, 7)},
	} {
		if !slices.Equal(c.got.Times, c.want.Times) || !slices.Equal(c.got.Costs, c.want.Costs) {
			t.Errorf("%s: got %v, want %v", c.name, c.got.list(), c.want.list())
		}
	}
}

func TestValid(t *testing.T) {
	t.Parallel()
	one := logOf(0).Times
	for _, c := range []struct {
		name  string
		log   Starts
		valid bool
	}{
		{"empty", Starts{}, true},
		{"whole", logOf(0, time.Second, time.Hour), true},
		{"cut inside a number", Starts{Times: one[:3]}, false},
		{"before 1970", Starts{Times: binary.AppendUvarint(slices.Clip(one), 1<<50)}, false},
		{"out of order", Starts{Times: binary.AppendUvarint(slices.Clip(one), math.MaxUint64)}, false},
		{"beyond any calendar", Starts{Times: binary.AppendUvarint(nil, 1<<62)}, false},
		{"with costs", costing(1, timespec.MaxCount, 1, 3, 3), true},
		{"more costs than starts", Starts{one, Costs{2, 5}}, false},
		{"costs with no starts", Starts{nil, Costs{1, 5}}, false},
		{"half a pair", Starts{one, Costs{1}}, false},
		{"a cost of zero", Starts{one, Costs{1, 0}}, false},
		{"a streak of no starts", Starts{one, Costs{0, 5}}, false},
		{"a cost beyond any limit", Starts{one, binary.AppendUvarint(Costs{1}, timespec.MaxCount+1)}, false},
	} {
		if got := c.log.Valid(); got != c.valid {
			t.Errorf("%s: Valid() = %t", c.name, got)
		}
	}
}

func TestReadyAt(t *testing.T) {
	t.Parallel()
	const s = time.Second
	log, now := costing(4, 3, 1), epoch.Add(5*s)
	for cost, want := range map[int]time.Duration{1: 5 * s, 2: 5 * s, 3: 60 * s, 6: 60 * s, 7: 61 * s, 9: 61 * s, 10: 62 * s} {
		if got := log.ReadyAt(10, time.Minute, cost, now).Sub(epoch); got != want {
			t.Errorf("a cost of %d is ready at %s, want %s", cost, got, want)
		}
	}
	if got := (Starts{}).ReadyAt(10, time.Minute, 11, now); got.Sub(now) <= timespec.MaxDuration {
		t.Errorf("a cost over the limit is ready at %s", got)
	}
}

func TestStoredForm(t *testing.T) {
	t.Parallel()
	for want, log := range map[string]Starts{
		`{}`:                            {},
		`{"starts":"0PrU1oM46AfoBw=="}`: costing(1, 1, 1),
		`{"starts":"0PrU1oM46AfoBw==","costs":"AsCEPQ=="}`: costing(1, 1_000_000, 1_000_000),
	} {
		got, err := json.Marshal(log)
		if string(got) != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

// naiveWindow remembers every start, oldest first.
type naiveWindow []naiveStart

type naiveStart struct {
	at   time.Time
	cost int
}

func nextMillisecond(t time.Time) time.Time {
	return t.Add(time.Millisecond - 1).Truncate(time.Millisecond)
}

func (w naiveWindow) pullBack(now time.Time) {
	for i, start := range w {
		if start.at.After(nextMillisecond(now)) {
			w[i].at = nextMillisecond(now)
		}
	}
}

func (w naiveWindow) remaining(limit int, span time.Duration, now time.Time) int {
	for _, start := range w {
		if now.Sub(start.at) < span {
			limit -= start.cost
		}
	}
	return max(limit, 0)
}

func TestStartsMatchANaiveWindowAcrossClockSteps(t *testing.T) {
	t.Parallel()
	forAllSeeds(t, func(random *rand.Rand) error {
		limit, randomCost := randomLimit(random)
		span, now := randomSpan(random), epoch
		var log Starts
		var model naiveWindow
		for step := range 200 {
			now = now.Add(erratic(random, span))
			log = log.Clamp(now)
			model.pullBack(now)
			got, want := log.Usage(limit, span, now), model.remaining(limit, span, now)
			cost := randomCost()
			ready := log.ReadyAt(limit, span, cost, now)
			switch {
			case !log.Valid() || got.Remaining != want:
				return fmt.Errorf("step %d of %d/%s: %d remain, want %d", step, limit, span, got.Remaining, want)
			case got.ResetAt.Sub(now) >= span+time.Millisecond:
				return fmt.Errorf("step %d: blocked for %s, which is over one window", step, got.ResetAt.Sub(now))
			case want < limit && (model.remaining(limit, span, got.ResetAt.Add(-1)) != want || model.remaining(limit, span, got.ResetAt) <= want):
				return fmt.Errorf("step %d: the allowance does not grow at ResetAt", step)
			case ready.Equal(now) != (want >= cost):
				return fmt.Errorf("step %d: %d remain, and a cost of %d must wait %s", step, want, cost, ready.Sub(now))
			case want < cost && (model.remaining(limit, span, ready.Add(-1)) >= cost || model.remaining(limit, span, ready) < cost):
				return fmt.Errorf("step %d: a cost of %d does not first fit at ReadyAt", step, cost)
			}
			// Another caller on the key may start even when this window is full.
			if want < cost && random.Intn(10) > 0 {
				continue
			}
			log = log.Add(now, cost).Trim(limit+1, limit+1, now)
			if random.Intn(10) == 0 {
				log = log.Remove(now, cost)
			} else {
				model = append(model, naiveStart{nextMillisecond(now), cost})
			}
		}
		return nil
	})
}

func TestNoSpanEverHoldsMoreThanTheLimit(t *testing.T) {
	t.Parallel()
	forAllSeeds(t, func(random *rand.Rand) error {
		limit, randomCost := randomLimit(random)
		span, now := randomSpan(random), epoch
		var log Starts
		var admitted naiveWindow
		total := 0
		for range 200 {
			now = now.Add(forward(random, span))
			cost := randomCost()
			if log.ReadyAt(limit, span, cost, now).After(now) {
				continue
			}
			if left := admitted.remaining(limit, span, now); left < cost {
				return fmt.Errorf("a cost of %d was admitted with %d left of %d/%s", cost, left, limit, span)
			}
			log = log.Add(now, cost).Trim(0, limit, now.Add(-span))
			admitted, total = append(admitted, naiveStart{now, cost}), total+cost
		}
		if total <= limit {
			return fmt.Errorf("only %d was ever spent, under a limit of %d", total, limit)
		}
		return nil
	})
}

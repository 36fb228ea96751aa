package window

import (
	"fmt"
	"math/rand"
	"slices"
	"testing"
	"time"

	"guard/internal/timespec"
)

// evenStarts makes count starts, a gap apart, of which the newest is at the epoch.
func evenStarts(count int, gap time.Duration, cost func() int) Starts {
	stamps := make([]int64, count)
	var costs costWriter
	for i := range stamps {
		stamps[i] = stamp(epoch.Add(-gap * time.Duration(i)))
		costs.write(cost())
	}
	return Starts{pack(stamps), costs.costs()}
}

func always(cost int) func() int { return func() int { return cost } }

func TestTheLargestLimitOfFormat1IsNeverMerged(t *testing.T) {
	t.Parallel()
	log := evenStarts(MaxExact+50, 0, always(1)).Trim(100, MaxExact+1, epoch.Add(-time.Hour))
	if want := evenStarts(MaxExact+1, 0, always(1)); len(log.Costs) > 0 || !slices.Equal(log.Times, want.Times) {
		t.Errorf("%d starts are left, with costs %v", len(log.list()), log.Costs)
	}
}

func TestTrimBoundsTheSizeAndKeepsSmallerWindowsExact(t *testing.T) {
	t.Parallel()
	const count, limit = 3 * MaxExact, timespec.MaxCount
	for _, gap := range []time.Duration{time.Millisecond, time.Second, 17 * time.Minute} {
		span := gap * count
		log := evenStarts(count, gap, always(7)).Trim(100, limit+1, epoch.Add(-span))
		if kept := len(log.list()); !log.Valid() || kept > MaxExact+1000 {
			t.Errorf("a gap of %s: %d starts are kept, valid: %t", gap, kept, log.Valid())
		}
		for _, starts := range []int{1, MaxExact, count} {
			if spent := limit - log.Usage(limit, gap*time.Duration(starts), epoch).Remaining; spent != 7*starts {
				t.Errorf("a gap of %s: %d starts cost %d", gap, starts, spent)
			}
		}
	}
}

func TestMergedCostsCannotOverflow(t *testing.T) {
	t.Parallel()
	log := evenStarts(2*MaxExact, 0, always(timespec.MaxCount)).Trim(0, timespec.MaxCount, epoch.Add(-time.Hour))
	if got := log.Usage(timespec.MaxCount, time.Hour, epoch); !log.Valid() || got.Remaining != 0 || len(log.list()) != unmerged+1 {
		t.Errorf("%d remain after %d starts, valid: %t", got.Remaining, len(log.list()), log.Valid())
	}
}

func TestSizeDoesNotGrowWithTheCost(t *testing.T) {
	t.Parallel()
	var log Starts
	for range 1000 {
		log = log.Add(epoch, timespec.MaxCount)
	}
	if len(log.Costs) > 8 {
		t.Errorf("1,000 like costs take %d bytes", len(log.Costs))
	}
}

// Only a few starts stay apart here, so that a short timeline merges the same costs many times over.
func TestMergingErrsOnlyByRefusingAndOnlyBriefly(t *testing.T) {
	t.Parallel()
	const apart, limit = 5, timespec.MaxCount
	merges := 0
	forAllSeeds(t, func(random *rand.Rand) error {
		pace, now := randomSpan(random), epoch
		var log Starts
		var model naiveWindow
		for step := range 300 {
			now = nextMillisecond(now.Add(forward(random, pace)))
			cost := smallCost(random, 1000)
			log, model = log.Add(now, cost).mergeBehind(apart), append(model, naiveStart{now, cost})
			span := now.Sub(model[random.Intn(len(model))].at) + time.Duration(1+random.Intn(2))*time.Millisecond
			got := log.Usage(limit, span, now).Remaining
			most, least := model.remaining(limit, span, now), model.remaining(limit, span+span/cellsPerAge, now)
			if len(model) <= apart || now.Sub(model[len(model)-apart-1].at) >= span {
				least = most
			}
			if !log.Valid() || got > most || got < least {
				return fmt.Errorf("step %d: %d remain in %s, want %d to %d", step, got, span, least, most)
			}
		}
		merges += len(model) - len(log.list())
		return nil
	})
	if merges == 0 {
		t.Error("nothing was merged")
	}
}

// BenchmarkCall does to a day's starts what one admitted call does.
func BenchmarkCall(b *testing.B) {
	const span, limit = 24 * time.Hour, timespec.MaxCount
	random := rand.New(rand.NewSource(1))
	for _, c := range []struct {
		name   string
		starts int
		cost   func() int
	}{
		{"plain", MaxExact - 1, always(1)},
		{"cost=1000000", MaxExact - 1, always(1_000_000)},
		{"mixed costs", MaxExact - 1, func() int { return 1 + random.Intn(1_000_000) }},
		{"merging", 10 * MaxExact, always(1)},
	} {
		b.Run(c.name, func(b *testing.B) {
			log := evenStarts(c.starts, 20*time.Hour/time.Duration(c.starts), c.cost).Trim(100, limit+1, epoch.Add(-span))
			for b.Loop() {
				cost := c.cost()
				if !log.Valid() || log.Clamp(epoch).ReadyAt(limit, span, cost, epoch).After(epoch) {
					b.Fatal("refused")
				}
				log.Add(epoch, cost).Trim(100, limit+1, epoch.Add(-span))
			}
			b.ReportMetric(float64(len(log.Times)+len(log.Costs)), "bytes")
		})
	}
}

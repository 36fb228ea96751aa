package window

import (
	"fmt"
	"math/rand"
	"slices"
	"testing"
	"time"

	"guard/internal/timespec"
)

func TestBucketTimeline(t *testing.T) {
	t.Parallel()
	const s = time.Second
	bucket := NewBucket(6, time.Minute, 3)
	for _, step := range []struct {
		name           string
		at             time.Duration
		tokens, spends int
	}{
		{"it starts full", 0, 3, 3},
		{"a token is not there early", 10*s - 1, 0, 0},
		{"one comes back in each interval", 10 * s, 1, 1},
		{"a fraction is carried over", 25 * s, 1, 1},
		{"and completes the next token", 30 * s, 1, 0},
		{"idle time fills it only to the burst", time.Hour, 3, 9},
		{"overspending leaves no debt", time.Hour + 10*s, 1, 0},
		{"a step back mints nothing", -time.Hour, 0, 0},
		{"and blocks for one interval", -time.Hour + 10*s, 1, 0},
	} {
		now := epoch.Add(step.at)
		bucket = bucket.Clamp(now)
		if got := bucket.Tokens(now); got != step.tokens || bucket.ReadyFor(1).After(now) != (got == 0) {
			t.Fatalf("%s: %d tokens, ready at %s; want %d", step.name, got, bucket.ReadyFor(1).Sub(epoch), step.tokens)
		}
		for range step.spends {
			bucket = bucket.SpendN(now, 1)
		}
	}
}

func TestBucketTimelineWithCosts(t *testing.T) {
	t.Parallel()
	const s = time.Second
	bucket := NewBucket(1, s, 100)
	for _, step := range []struct {
		name         string
		at, wait     time.Duration
		cost, tokens int
	}{
		{"a cost takes that many tokens", 0, 0, 70, 30},
		{"one that does not fit waits for the rest, and if forced leaves no debt", 10 * s, 10 * s, 50, 0},
		{"the whole burst fits once it is back", 110 * s, 0, 100, 0},
	} {
		now := epoch.Add(step.at)
		wait := max(bucket.ReadyFor(step.cost).Sub(now), 0)
		bucket = bucket.SpendN(now, step.cost)
		if got := bucket.Tokens(now); got != step.tokens || wait != step.wait {
			t.Fatalf("%s: a wait of %s and %d tokens; want %s and %d", step.name, wait, got, step.wait, step.tokens)
		}
	}
}

func TestACostOverTheBurstNeverFitsAndCannotOverflow(t *testing.T) {
	t.Parallel()
	full := NewBucket(1, timespec.MaxDuration/2, 2)
	for _, cost := range []int{3, 59, timespec.MaxCount} {
		if wait := full.ReadyFor(cost).Sub(epoch); wait <= timespec.MaxDuration {
			t.Errorf("a cost of %d fits in %s", cost, wait)
		}
		spent := full.SpendN(epoch, cost).RefundN(epoch, epoch, cost)
		if !spent.FullAt.Equal(epoch.Add(timespec.MaxDuration)) {
			t.Errorf("after a cost of %d the bucket is full at %s", cost, spent.FullAt)
		}
	}
}

func TestRefundReturnsOnlyTheTokensStillOut(t *testing.T) {
	t.Parallel()
	spent := NewBucket(1, time.Second, 10).SpendN(epoch, 10)
	for _, seconds := range []int{0, 1, 4, 10} {
		now := epoch.Add(time.Duration(seconds) * time.Second)
		// Someone else takes the tokens that have come back.
		if got := spent.SpendN(now, seconds).RefundN(epoch, now, 10).Tokens(now); got != 10-seconds {
			t.Errorf("%d tokens after a refund at %d s, want %d", got, seconds, 10-seconds)
		}
	}
}

func TestIntervalIsRoundedUp(t *testing.T) {
	t.Parallel()
	if got := NewBucket(3, time.Second, 1).Interval; got != 333333334 {
		t.Errorf("3/1s has an interval of %d ns", got)
	}
	if got := NewBucket(1000, time.Nanosecond, 1).Interval; got != 1 {
		t.Errorf("1000/1ns has an interval of %d ns", got)
	}
}

func TestRefundNeverReturnsATokenTwice(t *testing.T) {
	t.Parallel()
	spent := NewBucket(1, time.Minute, 1).SpendN(epoch, 1)
	soon, later := epoch.Add(time.Second), epoch.Add(time.Minute)
	if got := spent.RefundN(epoch, soon, 1).Tokens(soon); got != 1 {
		t.Errorf("%d tokens after a prompt refund, want 1", got)
	}
	if got := spent.SpendN(later, 1).RefundN(epoch, later, 1).Tokens(later); got != 0 {
		t.Errorf("%d tokens after refunding one that had come back and was spent again, want 0", got)
	}
}

// naiveBucket holds its tokens as credit in nanoseconds. A clock set back takes the time away again.
type naiveBucket struct {
	price, capacity, credit time.Duration
}

func (b *naiveBucket) pass(step time.Duration) { b.credit = max(b.credit+step, 0) }
func (b *naiveBucket) tokens() int             { return int(min(b.credit, b.capacity) / b.price) }

func (b *naiveBucket) spend(cost int) {
	for range cost {
		b.credit = max(min(b.credit, b.capacity)-b.price, 0)
	}
}

func TestBucketMatchesANaiveOneAcrossClockSteps(t *testing.T) {
	t.Parallel()
	forAllSeeds(t, func(random *rand.Rand) error {
		now := epoch
		bucket := NewBucket(1+random.Intn(7), randomSpan(random), 1+random.Intn(6)).SpendN(now, 1)
		model := naiveBucket{bucket.Interval, bucket.Refill(), bucket.Refill() - bucket.Interval}
		for i := range 200 {
			step, before := erratic(random, 2*bucket.Interval), bucket.Tokens(now)
			now = now.Add(step)
			bucket = bucket.Clamp(now)
			model.pass(step)
			cost := smallCost(random, bucket.Burst)
			got, wait := bucket.Tokens(now), max(bucket.ReadyFor(cost).Sub(now), 0)
			switch {
			case got != model.tokens() || wait != max(model.price*time.Duration(cost)-model.credit, 0):
				return fmt.Errorf("step %d: %d tokens and a wait of %s, but the model is %+v", i, got, wait, model)
			case step < 0 && got > before:
				return fmt.Errorf("step %d: going back by %s minted a token", i, -step)
			}
			if got >= cost || random.Intn(10) == 0 {
				bucket = bucket.SpendN(now, cost)
				model.spend(cost)
			}
		}
		return nil
	})
}

func TestNoSpanEverExceedsTheRatePlusTheBurst(t *testing.T) {
	t.Parallel()
	forAllSeeds(t, func(random *rand.Rand) error {
		count, per, burst, now := 1+random.Intn(7), randomSpan(random), 1+random.Intn(6), epoch
		bucket := NewBucket(count, per, burst)
		var starts []time.Time
		for range 150 {
			now = now.Add(forward(random, bucket.Interval))
			cost := smallCost(random, burst)
			if bucket.ReadyFor(cost).After(now) {
				continue
			}
			bucket, starts = bucket.SpendN(now, cost), append(starts, slices.Repeat([]time.Time{now}, cost)...)
			for i, first := range starts {
				if earned := int(now.Sub(first) * time.Duration(count) / per); len(starts)-i > burst+earned {
					return fmt.Errorf("%d tokens in %s at %d/%s with a burst of %d", len(starts)-i, now.Sub(first), count, per, burst)
				}
			}
		}
		return nil
	})
}

func TestReplayGivesTheBucketThatSawEveryStart(t *testing.T) {
	t.Parallel()
	forAllSeeds(t, func(random *rand.Rand) error {
		full, now := NewBucket(1+random.Intn(7), time.Minute, 1+random.Intn(6)), epoch
		witness := full
		var log Starts
		for range 50 {
			now = now.Add(forward(random, 3*full.Interval).Truncate(time.Millisecond))
			cost := smallCost(random, full.Burst+1)
			witness, log = witness.SpendN(now, cost), log.Add(now, cost)
		}
		if got := full.ReplayStarts(log, now); !got.FullAt.Equal(witness.FullAt) {
			return fmt.Errorf("full at %s, want %s", got.FullAt, witness.FullAt)
		}
		return nil
	})
}

// smallCost is 1 at least half of the time.
func smallCost(random *rand.Rand, most int) int { return 1 + random.Intn(2)*random.Intn(most) }

package window

import (
	"fmt"
	"math/rand"
	"testing"
	"time"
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
		if got := bucket.Tokens(now); got != step.tokens || bucket.ReadyAt().After(now) != (got == 0) {
			t.Fatalf("%s: %d tokens, ready at %s; want %d", step.name, got, bucket.ReadyAt().Sub(epoch), step.tokens)
		}
		for range step.spends {
			bucket = bucket.Spend(now)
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
	spent := NewBucket(1, time.Minute, 1).Spend(epoch)
	soon, later := epoch.Add(time.Second), epoch.Add(time.Minute)
	if got := spent.Refund(epoch, soon).Tokens(soon); got != 1 {
		t.Errorf("%d tokens after a prompt refund, want 1", got)
	}
	if got := spent.Spend(later).Refund(epoch, later).Tokens(later); got != 0 {
		t.Errorf("%d tokens after refunding one that had come back and was spent again, want 0", got)
	}
}

// naiveBucket holds its tokens as credit in nanoseconds. A clock set back takes the time away again.
type naiveBucket struct {
	price, capacity, credit time.Duration
}

func (b *naiveBucket) pass(step time.Duration) { b.credit = max(b.credit+step, 0) }
func (b *naiveBucket) tokens() int             { return int(min(b.credit, b.capacity) / b.price) }
func (b *naiveBucket) spend()                  { b.credit = max(min(b.credit, b.capacity)-b.price, 0) }

func TestBucketMatchesANaiveOneAcrossClockSteps(t *testing.T) {
	t.Parallel()
	forAllSeeds(t, func(random *rand.Rand) error {
		now := epoch
		bucket := NewBucket(1+random.Intn(7), randomSpan(random), 1+random.Intn(6)).Spend(now)
		model := naiveBucket{bucket.Interval, bucket.Refill(), bucket.Refill() - bucket.Interval}
		for i := range 200 {
			step, before := erratic(random, 2*bucket.Interval), bucket.Tokens(now)
			now = now.Add(step)
			bucket = bucket.Clamp(now)
			model.pass(step)
			got, wait := bucket.Tokens(now), max(bucket.ReadyAt().Sub(now), 0)
			switch {
			case got != model.tokens() || wait != max(model.price-model.credit, 0):
				return fmt.Errorf("step %d: %d tokens and a wait of %s, but the model is %+v", i, got, wait, model)
			case step < 0 && got > before:
				return fmt.Errorf("step %d: going back by %s minted a token", i, -step)
			}
			if got > 0 || random.Intn(10) == 0 {
				bucket = bucket.Spend(now)
				model.spend()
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
			if now = now.Add(forward(random, bucket.Interval)); bucket.ReadyAt().After(now) {
				continue
			}
			bucket, starts = bucket.Spend(now), append(starts, now)
			for i, first := range starts {
				if earned := int(now.Sub(first) * time.Duration(count) / per); len(starts)-i > burst+earned {
					return fmt.Errorf("%d starts in %s at %d/%s with a burst of %d", len(starts)-i, now.Sub(first), count, per, burst)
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
		var log Log
		for range 50 {
			now = now.Add(forward(random, 3*full.Interval).Truncate(time.Millisecond))
			witness, log = witness.Spend(now), log.Add(now)
		}
		if got := full.Replay(log, now); !got.FullAt.Equal(witness.FullAt) {
			return fmt.Errorf("full at %s, want %s", got.FullAt, witness.FullAt)
		}
		return nil
	})
}

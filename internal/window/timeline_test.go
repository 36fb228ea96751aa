package window

import (
	"math/rand"
	"testing"
	"testing/quick"
	"time"

	"guard/internal/timespec"
)

var epoch = time.Date(2031, 1, 2, 15, 0, 0, 0, time.UTC)

// forAllSeeds checks a property on the same random timelines every time.
func forAllSeeds(t *testing.T, property func(random *rand.Rand) error) {
	t.Helper()
	var failure error
	holds := func(seed int64) bool {
		failure = property(rand.New(rand.NewSource(seed)))
		return failure == nil
	}
	if err := quick.Check(holds, &quick.Config{MaxCount: 300, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Fatalf("%v: %v", err, failure)
	}
}

// forward favours the steps that land on an edge: none, a nanosecond, and whole fractions of the span.
func forward(random *rand.Rand, span time.Duration) time.Duration {
	switch random.Intn(8) {
	case 0, 1, 2:
		return 0
	case 3:
		return time.Nanosecond
	case 4:
		return span / time.Duration(1+random.Intn(4))
	}
	return time.Duration(random.Int63n(int64(span)/3 + 1))
}

// erratic is forward, on a clock that is sometimes set back.
func erratic(random *rand.Rand, span time.Duration) time.Duration {
	switch random.Intn(30) {
	case 0:
		return -365 * 24 * time.Hour / time.Duration(10+random.Intn(100))
	case 1, 2:
		return -time.Duration(random.Int63n(int64(2 * span)))
	}
	return forward(random, span)
}

func randomSpan(random *rand.Rand) time.Duration {
	spans := []time.Duration{1500 * time.Microsecond, 70 * time.Millisecond, time.Second, time.Minute, 24 * time.Hour}
	return spans[random.Intn(len(spans))]
}

// randomLimit gives a limit and a source of costs that fit it. On a third of the timelines every
// cost is 1, and on another third the numbers are as large as they can be.
func randomLimit(random *rand.Rand) (limit int, randomCost func() int) {
	switch random.Intn(3) {
	case 0:
		return 1 + random.Intn(8), func() int { return 1 }
	case 1:
		limit = 1 + random.Intn(20)
	default:
		limit = timespec.MaxCount
	}
	return limit, func() int { return []int{1, 1 + limit/4, limit, 1 + random.Intn(limit)}[random.Intn(4)] }
}

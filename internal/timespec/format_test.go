package timespec

import (
	"math"
	"strings"
	"testing"
	"testing/quick"
	"time"
)

func TestFormatting(t *testing.T) {
	for _, test := range []struct {
		d            time.Duration
		exact, rough string
	}{
		{0, "0s", "0s"},
		{-90 * time.Second, "-1m30s", "0s"},
		{1, "1ns", "1ms"},
		{350 * time.Millisecond, "350ms", "350ms"},
		{time.Second - 1, "999ms999us999ns", "1s"},
		{1500 * time.Millisecond, "1s500ms", "2s"},
		{59 * time.Second, "59s", "59s"},
		{59*time.Second + 1, "59s1ns", "1m"},
		{90 * time.Second, "1m30s", "1m30s"},
		{time.Hour - time.Millisecond, "59m59s999ms", "1h"},
		{3*time.Hour + 11*time.Minute + time.Second, "3h11m1s", "3h12m"},
		{day - time.Second, "23h59m59s", "1d"},
		{day, "1d", "1d"},
		{51*time.Hour + time.Minute, "2d3h1m", "2d4h"},
		{2 * week, "14d", "14d"},
		{math.MaxInt64, "106751d23h47m16s854ms775us807ns", "106751d23h"},
		{math.MinInt64, "-106751d23h47m16s854ms775us808ns", "0s"},
	} {
		if got := FormatDuration(test.d); got != test.exact {
			t.Errorf("FormatDuration(%v) = %q, want %q", test.d, got, test.exact)
		}
		if got := Roughly(test.d); got != test.rough {
			t.Errorf("Roughly(%v) = %q, want %q", test.d, got, test.rough)
		}
	}
}

// anyMagnitude spreads random numbers over nanoseconds to years.
func anyMagnitude(n uint64, shift uint8) time.Duration {
	return time.Duration(n%uint64(MaxDuration+1)) >> (shift % 60)
}

func TestFormatDurationReadsBack(t *testing.T) {
	property := func(n uint64, shift uint8) bool {
		d := anyMagnitude(n, shift)
		got, err := ParseDuration(FormatDuration(d))
		return got == d && err == nil
	}
	if err := quick.Check(property, seeded(20_000)); err != nil {
		t.Error(err)
	}
}

func TestRoughlyIsShortCloseAndNeverTooSoon(t *testing.T) {
	property := func(n uint64, shift uint8) bool {
		d := anyMagnitude(n, shift)
		text := Roughly(d)
		got, err := ParseDuration(text)
		units := strings.FieldsFunc(text, isDigit)
		return err == nil && len(units) <= 2 && got >= d && got-d < max(time.Second, d/24)
	}
	if err := quick.Check(property, seeded(20_000)); err != nil {
		t.Error(err)
	}
}

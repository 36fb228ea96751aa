package timespec

import (
	"strings"
	"testing"
	"time"
)

var acceptedDurations = map[time.Duration][]string{
	0:                       {"0", "0s", "0.0", "00d", "0h0m"},
	time.Nanosecond:         {"1ns", "0.0000000000001s"},
	time.Microsecond:        {"1us", "1\u00b5s", "1\u03bcs", "1 microsecond"},
	500 * time.Millisecond:  {"500ms", "500MS", "500Ms", ".5s", "0.5", "500 milliseconds", "500msec", "PT0.5S"},
	time.Minute:             {"60", " 60 ", "060", "60.", "60s", "60S", "60sec", "60 secs", "60 second", "60 Seconds", "1m", "1MIN"},
	90 * time.Second:        {"90s", "1m30s", "1.5m", "30s1m"},
	5 * time.Minute:         {"5min", "5 mins", "5 minute", "5 MINUTES", "5\u00a0min", "\t5\tm\n", "5\u202fm", "+5m", " + 5 min", "+300", "PT5M", "pt5m", "+PT300S", "P0DT0H5M0S"},
	6 * time.Minute:         {"0.1h"},
	time.Hour:               {"1h", "1H", "1hr", "1 hrs", "1 hour", "1 Hours"},
	90 * time.Minute:        {"1h30m", "1h 30m", "1H30M", "1.5h", "1 hour  30 minutes"},
	48 * time.Hour:          {"2d", "2D", "2 day", "2 days"},
	168 * time.Hour:         {"1w", "1wk", "1 wks", "1 week", "1 weeks", "P1W", "P7D"},
	219 * time.Hour:         {"1w2d3h", "P1W2DT3H"},
	26 * time.Hour:          {"P1DT2H"},
	3653 * 24 * time.Hour:   {"3653d", "315619200"},
	3650*24*time.Hour + 864: {"3650.00000000001d"},
}

var refusedDurations = map[string][]string{
	"empty":                {"", " \u00a0", "+"},
	"negative":             {"-1", "-5m", " -0s", "+-5m", "-PT5M"},
	"minutes or months":    {"1M", "1 M", "1M2d", "1d2M", "1M1h"},
	"months are ambiguous": {"1mo", "1 month", "2 Months", "P5M", "P1MT1M"},
	"years are ambiguous":  {"1y", "1yr", "2 years", "P1Y", "P1Y2M"},
	"comma":                {"1,5h", "1,000", "PT0,5S"},
	"colon":                {"1:30"},
	"without a unit":       {"1h30", "1h 30"},
	"given twice":          {"1h1h", "1m 1min", "PT1H1H"},
	"10 years":             {"3654d", "P3654D", "3653d1ns", "3653.1d", "522w", "500w500d", "9223372036854775807", "18446744073709551617s", strings.Repeat("9", 400)},
	"unknown unit":         {"1e3", "0x10", "5 parsecs"},
	"not a number":         {".", "1.2.3s", "1..s"},
	"expected a number":    {"NaN", "Inf", "h", "forever", "++5s", "1h-5m", "\uff15s", "5s\xff"},
	"ISO 8601":             {"P", "PT", "P1DT", "P5", "PT5", "P5S", "P2H", "PT1D", "PT5MS", "PT1HT1M", "P1D 2H"},
	"expected a unit":      {"1 30m", "1_000", "5%"},
}

func TestParseDuration(t *testing.T) {
	for want, spellings := range acceptedDurations {
		for _, text := range spellings {
			if got, err := ParseDuration(text); got != want || err != nil {
				t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
			}
		}
	}
}

func TestParseDurationRefuses(t *testing.T) {
	for cause, spellings := range refusedDurations {
		for _, text := range spellings {
			_, err := ParseDuration(text)
			wantCause(t, text, err, cause)
		}
	}
}

func TestIsForever(t *testing.T) {
	for text, want := range map[string]bool{"forever": true, " Infinity\u00a0": true, "FOREVER": true, "": false, "0": false, "never": false} {
		if got := IsForever(text); got != want {
			t.Errorf("IsForever(%q) = %t", text, got)
		}
	}
}

func FuzzParseDuration(f *testing.F) {
	addSeeds(f, acceptedDurations)
	addSeeds(f, refusedDurations)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseDuration(text)
		if err != nil {
			wantPrintable(t, text, err)
			return
		}
		if got < 0 || got > MaxDuration {
			t.Fatalf("%q = %v, out of range", text, got)
		}
		if again, err := ParseDuration(FormatDuration(got)); again != got || err != nil {
			t.Fatalf("%q = %v, but reads back as %v, %v", text, got, again, err)
		}
		// The standard parser rounds each term down, and this one up.
		if standard, err := time.ParseDuration(text); err == nil && (got-standard).Abs() > 10*time.Nanosecond {
			t.Fatalf("%q = %v, but time.ParseDuration gives %v", text, got, standard)
		}
	})
}

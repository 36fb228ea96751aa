package timespec

import (
	"strings"
	"testing"
)

func errorOf[T any](_ T, err error) error { return err }

// Each character of each known spelling is stretched in turn, which reaches every message that quotes its input.
func TestNoErrorRepeatsALongValueWhole(t *testing.T) {
	const stretch, longestMessage = 1000, 900
	now := mustTime(t, tableNow)
	spellings := []string{"1m..1h", "0.5/s", "UTC0", "CET-1CEST,M3.5.0,M10.5.0/3", "/no/zone", "Mars/Olympus"}
	for _, table := range []map[string][]string{refusedDurations, refusedQuotas, refusedTimes} {
		for _, texts := range table {
			spellings = append(spellings, texts[0], texts[len(texts)-1])
		}
	}
	for _, spelling := range spellings {
		for i := range min(len(spelling), 30) {
			text := spelling[:i] + strings.Repeat(spelling[i:i+1], stretch) + spelling[i:]
			_, _, rangeErr := ParseRange(text)
			for _, err := range []error{
				rangeErr, errorOf(ParseDuration(text)), errorOf(ParseQuota(text)), errorOf(ParseRate(text)),
				errorOf(ParsePeriod(text, "UTC")), errorOf(ParseTime(text, now, tableZone)), errorOf(LoadZone(text)),
			} {
				if err != nil && len(err.Error()) > longestMessage {
					t.Fatalf("%q, stretched at %d: %d bytes of %.80s", spelling, i, len(err.Error()), err)
				}
			}
		}
	}
}

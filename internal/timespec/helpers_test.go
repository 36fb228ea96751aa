package timespec

import (
	"math/rand"
	"strings"
	"testing"
	"testing/quick"
	"time"
)

func mustZone(t testing.TB, name string) *time.Location {
	t.Helper()
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return zone
}

func mustTime(t testing.TB, rfc3339 string) time.Time {
	t.Helper()
	instant, err := time.Parse(time.RFC3339Nano, rfc3339)
	if err != nil {
		t.Fatal(err)
	}
	return instant
}

func wantCause(t *testing.T, input string, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("%q: error = %v, want one with %q", input, err, cause)
	}
}

// wantPrintable checks that a message cannot carry control characters from its input to a terminal.
func wantPrintable(t *testing.T, input string, err error) {
	t.Helper()
	if message := err.Error(); message == "" || strings.ContainsFunc(message, func(r rune) bool { return r < ' ' || r == 0x7f }) {
		t.Errorf("%q: unprintable error %q", input, message)
	}
}

func seeded(count int) *quick.Config {
	return &quick.Config{MaxCount: count, Rand: rand.New(rand.NewSource(1))}
}

func addSeeds[K comparable](f *testing.F, table map[K][]string) {
	for _, spellings := range table {
		for _, text := range spellings {
			f.Add(text)
		}
	}
}

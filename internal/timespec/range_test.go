package timespec

import (
	"testing"
	"time"
)

func TestParseRange(t *testing.T) {
	type bounds struct {
		first, last time.Duration
		isRange     bool
	}
	for want, spellings := range map[bounds][]string{
		{time.Minute, time.Hour, true}:           {"1m..1h", " 1m .. 1h ", "1 min..1 hour", "60..3600", "1m.. 1h"},
		{time.Second / 2, time.Second, true}:     {".5..1", "0.5s..1s"},
		{5 * time.Second, 5 * time.Second, true}: {"5s..5s"},
		{0, 0, true}:                             {"0..0", "0s..0"},
		{0, 0, false}:                            {"0"},
		{90 * time.Second, 0, false}:             {"1.5m", "90"},
	} {
		for _, text := range spellings {
			first, last, err := ParseRange(text)
			if got := (bounds{first, last, IsRange(text)}); got != want || err != nil {
				t.Errorf("ParseRange(%q) = %v, %v; want %v", text, got, err, want)
			}
		}
	}
}

func TestParseRangeRefuses(t *testing.T) {
	for cause, spellings := range map[string][]string{
		"shorter duration comes first": {"1h..1m", "1s..0s"},
		"two dots":                     {"1...5", "1m...1h", "1s..2s..3s"},
		"before the dots":              {"..1h", "1M..1h", ".."},
		"after the dots":               {"1m..", "1m..forever", "1m..4000d"},
		"never grow":                   {"0..1m", "0s..30s"},
		"each number its unit":         {"1..5m", "1m..90"},
		"empty":                        {""},
		"expected a number":            {"1m-1h"},
	} {
		for _, text := range spellings {
			_, _, err := ParseRange(text)
			wantCause(t, text, err, cause)
		}
	}
}

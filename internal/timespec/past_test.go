package timespec

import (
	"strings"
	"testing"
	"time"
)

func TestParsePast(t *testing.T) {
	// A Monday, the day after Berlin's clocks skipped 02:00 to 03:00.
	now := time.Date(2031, time.March, 31, 7, 0, 0, 0, time.UTC)
	for text, want := range map[string]string{
		"12h":                  "2031-03-30T21:00:00+02:00",
		"2 days ago":           "2031-03-29T08:00:00+01:00",
		"90":                   "2031-03-31T08:58:30+02:00",
		"02:00":                "2031-03-31T02:00:00+02:00",
		"09:00":                "2031-03-31T09:00:00+02:00",
		"09:01":                "2031-03-30T09:01:00+02:00",
		"10pm":                 "2031-03-30T22:00:00+02:00",
		"08:00 UTC":            "2031-03-30T10:00:00+02:00",
		"yesterday 22:00":      "2031-03-30T22:00:00+02:00",
		"yesterday":            "2031-03-30T00:00:00+01:00",
		"Today":                "2031-03-31T00:00:00+02:00",
		"monday 08:00":         "2031-03-31T08:00:00+02:00",
		"monday 10:00":         "2031-03-24T10:00:00+01:00",
		"fri":                  "2031-03-28T00:00:00+01:00",
		"Mar 31 08:00":         "2031-03-31T08:00:00+02:00",
		"Dec 24":               "2030-12-24T00:00:00+01:00",
		"2029-01-02":           "2029-01-02T00:00:00+01:00",
		"2031-03-01T05:00:00Z": "2031-03-01T06:00:00+01:00",
		"@1900000000":          "2030-03-17T18:46:40+01:00",
	} {
		past, err := ParsePast(text, now, "Europe/Berlin")
		if got := past.Before(now).In(zoneOrUTC("Europe/Berlin")).Format(time.RFC3339); err != nil || got != want {
			t.Errorf("%q is %s (%v), want %s", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "empty", "0200": "write 0200s or 02:00", "20301230": "seconds or a date", "1925000000": "seconds or a date",
		"tomorrow": "in the future", "today 10:00": "in the future", "-2h": "negative",
		"1M": "minutes or months", "25:00": "the hour", "yesterday 02:30": "does not exist", "yesterday teatime": "teatime", "2031-02-30": "no day 30",
	} {
		if past, err := ParsePast(text, now, "Europe/Berlin"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is %v (%v), want an error with %q", text, past, err, want)
		}
	}
}

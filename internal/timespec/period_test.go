package timespec

import (
	"encoding/json"
	"math/rand"
	"testing"
	"testing/quick"
	"time"
)

var acceptedPeriods = map[string][]string{
	"minute": {"minute", "MINUTE", "1m", "60s", "60"},
	"hour":   {"hour", "hourly", "1h", "60 min"},
	"day":    {"day", " Day\u00a0", "daily", "1d", "24h", "1 day"},
	"week":   {"week", "Weekly"},
	"month":  {"month", "monthly"},
	"10s":    {"10s"},
	"5m":     {"5m", " 5 Minutes", "300s"},
	"45m":    {"45m"},
	"1h30m":  {"90m", "1.5h"},
	"6h":     {"6h", "6H"},
}

func TestParsePeriod(t *testing.T) {
	for unit, spellings := range acceptedPeriods {
		for _, text := range spellings {
			if got, err := ParsePeriod(text, "Asia/Tokyo"); got != (Period{unit, "Asia/Tokyo"}) || err != nil {
				t.Errorf("ParsePeriod(%q) = %v, %v; want a %s", text, got, err, unit)
			}
		}
	}
	for _, text := range []string{"", "year", "m", "2 days", "dayly", "0", "1 month", "-5m"} {
		_, err := ParsePeriod(text, "UTC")
		wantCause(t, text, err, "minute, hour, day, week, month or forever")
	}
	for text, cause := range map[string]string{"7m": "7m does not divide", "5h": "5h does not divide", "1w": "7d does not divide", "5M": "minutes or months"} {
		_, err := ParsePeriod(text, "UTC")
		wantCause(t, text, err, cause)
	}
	_, err := ParsePeriod("day", "Mars/Olympus")
	wantCause(t, "day", err, `TZ="Mars/Olympus"`)
}

func TestPeriodValidate(t *testing.T) {
	for period, valid := range map[Period]bool{
		{Unit: "day"}: true, {"day", "Mars/Olympus"}: true, {}: false, {Unit: "daily"}: false,
		{Unit: "5m"}: true, {Unit: "7m"}: false, {Unit: "0s"}: false, {Unit: "300s"}: false, {Unit: "1h"}: false,
	} {
		if err := period.Validate(); (err == nil) != valid {
			t.Errorf("%v: Validate() = %v, want valid = %v", period, err, valid)
		}
	}
}

func TestPeriodInWords(t *testing.T) {
	for unit, want := range map[string]string{"hour": "this hour", "day": "today", "week": "this week", "5m": "in this 5m period"} {
		period := Period{Unit: unit}
		if got := period.Current(); got != want || period.IsSpan() != (unit == "5m") {
			t.Errorf("%s: Current() = %q, IsSpan() = %t", unit, got, period.IsSpan())
		}
	}
}

func TestPeriodJSON(t *testing.T) {
	got, err := json.Marshal([]Period{{Unit: "day"}, {"week", "UTC"}})
	if string(got) != `[{"unit":"day"},{"unit":"week","zone":"UTC"}]` {
		t.Errorf("JSON = %s, %v", got, err)
	}
}

func TestPeriodEnd(t *testing.T) {
	for _, test := range []struct{ name, unit, zone, from, want string }{
		{"minute", "minute", "UTC", "2026-01-01T10:20:59.999999999Z", "2026-01-01T10:21:00Z"},
		{"on the boundary", "day", "UTC", "2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z"},
		{"Sunday", "week", "UTC", "2026-01-04T23:00:00Z", "2026-01-05T00:00:00Z"},
		{"Monday", "week", "UTC", "2026-01-05T00:00:00Z", "2026-01-12T00:00:00Z"},
		{"31st", "month", "UTC", "2026-01-31T12:00:00Z", "2026-02-01T00:00:00Z"},
		{"leap February", "month", "UTC", "2028-02-28T12:00:00Z", "2028-03-01T00:00:00Z"},
		{"December", "month", "Asia/Tokyo", "2026-11-30T15:00:00Z", "2027-01-01T00:00:00+09:00"},
		{"half-hour offset", "hour", "Asia/Kolkata", "2026-01-01T10:20:00+05:30", "2026-01-01T11:00:00+05:30"},
		{"quarter-hour offset", "hour", "Asia/Kathmandu", "2026-01-01T10:50:00+05:45", "2026-01-01T11:00:00+05:45"},
		{"23-hour day", "day", "America/New_York", "2026-03-08T00:00:00-05:00", "2026-03-09T00:00:00-04:00"},
		{"25-hour day", "day", "America/New_York", "2026-11-01T00:00:00-04:00", "2026-11-02T00:00:00-05:00"},
		{"skipped hour", "hour", "America/New_York", "2026-03-08T01:30:00-05:00", "2026-03-08T03:00:00-04:00"},
		{"repeated hour, first", "hour", "America/New_York", "2026-11-01T01:30:00-04:00", "2026-11-01T01:00:00-05:00"},
		{"repeated hour, second", "hour", "America/New_York", "2026-11-01T01:00:00-05:00", "2026-11-01T02:00:00-05:00"},
		{"minute before a repeat", "minute", "Europe/Berlin", "2026-10-25T02:59:30+02:00", "2026-10-25T02:00:00+01:00"},
		{"skipped half hour", "hour", "Australia/Lord_Howe", "2026-10-04T01:10:00+10:30", "2026-10-04T02:30:00+11:00"},
		{"before a repeated half hour", "hour", "Australia/Lord_Howe", "2026-04-05T01:10:00+11:00", "2026-04-05T01:30:00+10:30"},
		{"repeated half hour", "hour", "Australia/Lord_Howe", "2026-04-05T01:30:00+10:30", "2026-04-05T02:00:00+10:30"},
		{"skipped midnight", "day", "America/Havana", "2024-03-09T12:00:00-05:00", "2024-03-10T01:00:00-04:00"},
		{"before a repeated midnight", "day", "America/Havana", "2024-11-02T12:00:00-04:00", "2024-11-03T00:00:00-04:00"},
		{"between two midnights", "day", "America/Havana", "2024-11-03T00:30:00-04:00", "2024-11-04T00:00:00-05:00"},
		{"midnight turned back to 23:00", "day", "America/Sao_Paulo", "2018-02-17T23:30:00-02:00", "2018-02-18T00:00:00-03:00"},
		{"00:01 turned back to yesterday", "day", "America/St_Johns", "2010-11-07T00:00:30-02:30", "2010-11-08T00:00:00-03:30"},
		{"skipped day", "day", "Pacific/Apia", "2011-12-29T12:00:00-10:00", "2011-12-31T00:00:00+14:00"},
		{"last day of a leap year", "month", "Europe/Berlin", "2040-12-31T12:00:00+01:00", "2041-01-01T00:00:00+01:00"},
		{"span", "5m", "UTC", "2026-01-01T10:24:59Z", "2026-01-01T10:25:00Z"},
		{"span on the local clock", "6h", "Asia/Kathmandu", "2026-01-01T06:00:00+05:45", "2026-01-01T12:00:00+05:45"},
		{"span that divides only a day", "45m", "UTC", "2026-01-01T01:00:00Z", "2026-01-01T01:30:00Z"},
		{"five-hour span", "6h", "America/New_York", "2026-03-08T00:00:00-05:00", "2026-03-08T06:00:00-04:00"},
		{"seven-hour span", "6h", "America/New_York", "2026-11-01T00:00:00-04:00", "2026-11-01T06:00:00-05:00"},
		{"span whose end is skipped", "2h", "America/New_York", "2026-03-08T01:00:00-05:00", "2026-03-08T03:00:00-04:00"},
		{"short span before a repeat", "5m", "Europe/Berlin", "2026-10-25T02:57:00+02:00", "2026-10-25T02:00:00+01:00"},
		{"invalid span", "0s", "UTC", "2026-01-01T12:00:00Z", "2026-01-02T00:00:00Z"},
		{"lost zone", "day", "Mars/Olympus", "2026-01-01T12:00:00+09:00", "2026-01-02T00:00:00Z"},
		{"invalid unit", "", "UTC", "2026-01-01T12:00:00Z", "2026-01-02T00:00:00Z"},
	} {
		if got := (Period{test.unit, test.zone}).End(mustTime(t, test.from)); !got.Equal(mustTime(t, test.want)) {
			t.Errorf("%s: End(%s) = %v, want %s", test.name, test.from, got, test.want)
		}
	}
}

// naiveEnd watches the clock, minute by minute, until it shows another period.
func naiveEnd(unit string, from time.Time) time.Time {
	span, notSpan := time.ParseDuration(unit)
	ordinal := func(t time.Time) int {
		year, month, dayOfMonth := t.Date()
		if notSpan == nil {
			return ((year*100+int(month))*100+dayOfMonth)*10000 + (t.Hour()*60+t.Minute())/int(span.Minutes())
		}
		switch unit {
		case "week":
			year, number := t.ISOWeek()
			return year*100 + number
		case "month":
			return year*100 + int(month)
		}
		return (year*100+int(month))*100 + dayOfMonth
	}
	start := ordinal(from)
	for t := from.Truncate(time.Minute).Add(time.Minute); ; t = t.Add(time.Minute) {
		switch unit {
		case "minute":
			return t
		case "hour":
			if t.Format("15 -0700") != from.Format("15 -0700") {
				return t
			}
		case "5m", "20m", "45m":
			if ordinal(t) != start || offsetAt(t) != offsetAt(from) {
				return t
			}
		default:
			if ordinal(t) > start {
				return t
			}
		}
	}
}

// awkwardInstant is an instant from 2005 to 2045, mostly close to a change of the clocks.
func awkwardInstant(random *rand.Rand, zone *time.Location) time.Time {
	t := time.Date(2005, time.January, 1, 0, 0, 0, 0, zone).Add(time.Duration(random.Int63n(int64(4 * MaxDuration))))
	if _, change := t.ZoneBounds(); !change.IsZero() && random.Intn(5) > 0 {
		spread := []time.Duration{1, 2 * time.Hour, 2 * day}[random.Intn(3)]
		return change.Add(time.Duration(random.Int63n(int64(2*spread))) - spread)
	}
	return t
}

func TestPeriodEndMatchesNaiveModel(t *testing.T) {
	for _, name := range []string{
		"UTC", "America/New_York", "Europe/Berlin", "Europe/Dublin", "Asia/Kathmandu", "Australia/Lord_Howe",
		"Pacific/Chatham", "America/Havana", "America/Santiago", "America/Sao_Paulo", "America/St_Johns",
		"Asia/Beirut", "Africa/Casablanca", "Antarctica/Troll", "Pacific/Apia",
	} {
		zone := mustZone(t, name)
		for unit, count := range map[string]int{
			"minute": 200, "hour": 200, "day": 200, "week": 30, "month": 10,
			"5m": 100, "20m": 100, "45m": 100, "1h20m": 100, "2h": 100, "6h": 100,
		} {
			property := func(seed int64) bool {
				from := awkwardInstant(rand.New(rand.NewSource(seed)), zone)
				got, want := Period{unit, name}.End(from.UTC()), naiveEnd(unit, from)
				if !got.Equal(want) {
					t.Logf("End(%v) = %v, want %v", from, got.In(zone), want)
				}
				return got.Equal(want)
			}
			if err := quick.Check(property, seeded(count)); err != nil {
				t.Errorf("%s in %s: %v", unit, name, err)
			}
		}
	}
}

func FuzzParsePeriod(f *testing.F) {
	for _, spellings := range acceptedPeriods {
		for _, text := range spellings {
			f.Add(text, int64(1925000000))
		}
	}
	f.Fuzz(func(t *testing.T, text string, seconds int64) {
		period, err := ParsePeriod(text, "Australia/Lord_Howe")
		if err != nil {
			wantPrintable(t, text, err)
			return
		}
		from := time.Unix(seconds%250_000_000_000, 0)
		end := period.End(from)
		if !end.After(from) || end.Sub(from) > 32*day {
			t.Fatalf("%v: End(%v) = %v", period, from, end)
		}
		if last := end.Add(-time.Nanosecond); !period.End(last).Equal(end) {
			t.Fatalf("%v: End(%v) = %v, but End(%v) = %v", period, from, end, last, period.End(last))
		}
	})
}

package timespec

import (
	"testing"
	"testing/quick"
	"time"
)

// The tables are read in Berlin on a Wednesday, at 10:20:30.25.
const (
	tableNow  = "2030-06-12T10:20:30.25+02:00"
	tableZone = "Europe/Berlin"
)

var acceptedTimes = map[string][]string{
	tableNow:                       {"now", " NOW ", "now + 0", "today 10:20:30", "2030-06-12 10:20:30", "@1907482830"},
	"2030-06-12T12:20:30.25+02:00": {"now + 2 hours", "now+2h", "Now +1h 60m", "now + 7200"},
	"2030-06-12T15:00:00+02:00":    {"15:00", "3pm", "3 PM", "3 p.m.", "03:00pm", "today 15:00", "3pm Today", "wed 15:00", "1500", "at 3pm", "3pm Jun 12", "noon + 3h", "9am+6 hours"},
	"2030-06-12T15:00:30+02:00":    {"15:00:30", "3:00:30 pm"},
	"2030-06-12T15:30:00+02:00":    {"3:30 PM", "3:30\u202fPM", "1530", "today 1530"},
	"2030-06-12T12:00:00+02:00":    {"noon", "NOON", "12pm"},
	"2030-06-13T00:00:00+02:00":    {"midnight", "12am", "0:00", "midnight tomorrow"},
	"2030-06-13T00:30:00+02:00":    {"12:30am"},
	"2030-06-13T09:00:00+02:00":    {"09:00", "9:00", "9am", "thurs 9 am", "0900", "tomorrow at 9am", "Tomorrow AT 9 am", "9am + 1 day", "next thu 9am"},
	"2030-06-13T10:20:00+02:00":    {"10:20"},
	"2030-06-13T10:20:30+02:00":    {"10:20:30"},
	"2030-06-13T15:00:00+02:00":    {"tomorrow 15:00", "15:00 tomorrow", "3 pm TOMORROW", "\ttomorrow\u00a0 15:00\n"},
	"2030-06-14T09:00:00+02:00":    {"fri 9:00", "Friday 9am", "9:00 FRI"},
	"2030-06-18T09:00:00+02:00":    {"tue 9:00", "tues 9:00"},
	"2030-06-19T09:00:00+02:00":    {"wednesday 9:00", "next wednesday 9am", "9am + 1 week"},
	"2030-06-19T15:00:00+02:00":    {"next wed 15:00"},
	"2030-06-17T09:00:00+02:00":    {"next monday 9am", "9am Next Mon", "next monday at 0900"},
	"2030-06-15T16:00:00+02:00":    {"4pm + 3 days", "4pm +3d", "16:00 + 3 days", "16:00 + 72h", "4pm tomorrow + 2 days", "4am + 3.5 days", "4pm + P3D", "16:00 +02:00 + 3 days"},
	"2030-07-31T10:00:00+02:00":    {"10am Jul 31", "Jul 31 10am", "31 july 10:00", "July 31st at 10 am", "1000 31 Jul", "Wed Jul 31 10:00"},
	"2031-06-11T10:00:00+02:00":    {"10am Jun 11"},
	"2031-07-31T10:00:00+02:00": {
		"31 July 2031 10:00", "10am Jul 31 2031", "Jul 31, 2031 10:00", "31 Jul 2031 1000", "2031-07-31T1000", "Thu, 31 Jul 2031 10:00:00 +0200",
		"Thu Jul 31 10:00:00 CEST 2031", "Thu 31 Jul 2031 10:00:00 AM CEST", "Thu 31 Jul 10:00:00 cest 2031", "Thu Jul 31 10:00:00 +02 2031",
	},
	"2030-10-27T02:30:00+02:00":   {"Sun Oct 27 02:30:00 CEST 2030"},
	"2030-10-27T02:30:00+01:00":   {"Sun Oct 27 02:30:00 CET 2030"},
	"2031-01-02T15:00:00+01:00":   {"2031-01-02 15:00", "2031/01/02 15:00", "2031-1-2 3pm", "15:00 2031-01-02", "2031-01-02T15:00", "Thu 2031-01-02 15:00"},
	"2032-02-29T12:00:00+01:00":   {"2032-02-29 noon", "noon Feb 29"},
	"2031-01-01T03:13:20+01:00":   {"@1925000000"},
	"2031-01-01T03:13:20.5+01:00": {"@1925000000.5"},
	"2040-06-12T10:20:30+02:00":   {"2040-06-12 10:20:30"},

	"2031-01-02T15:00:00Z":           {"2031-01-02T15:00:00Z", "2031-01-02t15:00:00z", "2031-01-02 15:00:00Z", "2031-01-02 15:00 UTC", "2031-01-02 3pm gmt", "2031-01-02T15:00:00-00:00", "Thu Jan  2 15:00:00 UTC 2031", "2031-01-02T1500Z"},
	"2031-01-02T15:00:00.123456789Z": {"2031-01-02T15:00:00.123456789Z"},
	"2031-01-02T15:00:00+05:30":      {"2031-01-02T15:00:00+05:30", "2031-01-02 15:00 +0530", "2031-01-02 15:00 Asia/Kolkata"},
	"2031-01-02T15:00:00-05:00":      {"2031-01-02T15:00:00-05:00", "2031-01-02 15:00-05", "2031-01-02T15:00-05:00", "2031-01-02 15:00:00-05:00", "2031-01-02 15:00-0500", "2031-01-02 15:00 -05:00", "2031-01-02 3pm america/new_york"},
	"2030-06-12T09:00:00Z":           {"9:00 UTC", "9:00Z", "9 am z"},
	// It is still Tuesday there.
	"2030-06-12T09:00:00-10:00": {"tomorrow 9:00 Pacific/Honolulu", "9am -10:00"},
}

var refusedTimes = map[string][]string{
	"empty":                   {"", " "},
	"in the past":             {"2020-01-02 15:00", "today 9:00", "today 10:20:29", "today midnight", "@0", "now - 1h", "9am Jun 12", "9am + 1h", "0000-01-01 00:00"},
	"10 years":                {"2040-06-12 10:20:31", "9999-12-31 23:59", "now + 3654d", "@99999999999"},
	"not milliseconds":        {"@1925000000000", "@9223372036854775807", "@99999999999999999999"},
	"date is ambiguous":       {"01/02/2031", "01/02/2031 15:00", "31-01-02 15:00", "02.01.2031 15:00", "1/2 3pm"},
	"YYYY-MM-DD":              {"2031-01 15:00", "2031-01/02 15:00", "2031.01.02 15:00", "2031-01-02T", "2031-01-02-03 9:00"},
	"no day 30 in February":   {"2031-02-30 15:00", "3pm Feb 30"},
	"no day 29 in February":   {"2031-02-29 15:00", "29 Feb 2031 15:00"},
	"no day 0":                {"2031-02-00 15:00"},
	"no month 13":             {"2031-13-01 15:00"},
	"bare number":             {"15", "930", "Jul 31 31 10:00", "153000", "tomorrow 9", "1925000000", "2031-01-02T15"},
	"time of day is missing":  {"2031-01-02", "tomorrow", "fri", "UTC", "Jul 31", "Jul 31 2031", "Jul 31 1530", "next monday", "tomorrow + 1h"},
	"not a time of day":       {"15:0", "15:", "15:00:", "15:00:00:00", "15.30", "3.30pm", "15h", "15:00:00.", "100:00"},
	"from 0 to 23":            {"24:00", "25:00", "2400"},
	"from 1 to 12":            {"0am", "13pm", "15:00 pm"},
	"from 00 to 59":           {"15:60", "1560", "23:59:60"},
	"day is given twice":      {"tomorrow fri 9:00", "2031-01-03 2031-01-03 9:00", "tomorrow Jul 31 9:00", "next fri Jun 14 9:00"},
	"a Friday, not a Monday":  {"mon 2031-01-03 9:00", "Mon, 03 Jan 2031 09:00:00 +0100", "mon jun 14 9am"},
	"for a delay, write --in": {"2h", "+2h", "in 2 hours", "+ 90 min", "PT5M"},
	"of day is given twice":   {"9:00 10:00", "noon 3pm"},
	"abbreviations":           {"15:00 CST", "3pm est", "9:00 IST", "9:00 CET", "9:00 CEST", "Jul 31 9:00 CEST", "Thu Jul 31 10:00:00 EDT 2031", "Thu Jul 31 10:00:00 CET 2031"},
	"POSIX":                   {"15:00 UTC+2", "15:00 gmt-5"},
	"not a zone offset":       {"15:00 +2", "15:00+24:00", "15:00 +02:60", "15:00 +", "15:00 + 30", "15:00+14:30"},
	"unknown time zone":       {"15:00 Mars/Olympus", "15:00 Europe/../Europe/Berlin"},
	"after the zone":          {"15:00 UTC tomorrow", "15:00Z UTC"},
	"unknown word":            {"tomorow 15:00", "teatime", "15:00 Local", "nowhere", "pm", "15:00 /zone", "Jul 31 2031 10:00 sharp", "9am at"},
	"seconds since 1970":      {"@", "@-1", "@1e9", "@1925000000 UTC"},
	`can follow "now"`:        {"now 2h", "now tomorrow"},
	"minutes or months":       {"now + 1M", "4pm + 1M"},
	"months are ambiguous":    {"4pm + 1 month"},
	"unknown unit":            {"4pm + 3 dys"},
	`can follow "next"`:       {"next week 9am", "9am next", "next tomorrow 9am"},
	"not taken from it":       {"4pm - 1 hour", "tomorrow 16:00 -30m"},
	"day of the month":        {"July 10am", "10am July 2031"},
	"a year or a time":        {"2031 Jul 31"},
	"range of times": {
		"18:00-19:00", "9:00-10:00", "09:00-09:30", "22:00-06:00", "tomorrow 9:00-10:00", "2031-01-02 09:00-10:00", "2031-01-02T18:00-19:00",
		"9:00 - 10:00", "9:00- 10:00", "18:00 -19:00", "12:00 -13:00", "9:00\u201310:00", "9:00-10", "9:00-9:30", "18:00:00-19:00:00", "09:00:00-10:00:00",
		"9am-10am", "9 am - 10 am", "9-10am", "10pm-11", "11am-noon", "noon-1pm", "9am-10:30", "0900-1000", "0900 -1000", "9:00-10:00 tomorrow",
	},
	"duration is empty": {"now +"},
}

func TestParseTime(t *testing.T) {
	now := mustTime(t, tableNow)
	for want, spellings := range acceptedTimes {
		for _, text := range spellings {
			if got, err := ParseTime(text, now, tableZone); err != nil || got.Format(time.RFC3339Nano) != want {
				t.Errorf("ParseTime(%q) = %v, %v; want %s", text, got, err, want)
			}
		}
	}
}

func TestParseTimeRefuses(t *testing.T) {
	now := mustTime(t, tableNow)
	for cause, spellings := range refusedTimes {
		for _, text := range spellings {
			_, err := ParseTime(text, now, tableZone)
			wantCause(t, text, err, cause)
		}
	}
}

func TestParseTimeAroundDaylightSaving(t *testing.T) {
	const skipped = ""
	for _, test := range []struct{ zone, now, text, want string }{
		{"America/New_York", "2026-03-07T12:00:00-05:00", "2:30", skipped},
		{"America/New_York", "2026-03-07T12:00:00-05:00", "2:00", skipped},
		{"America/New_York", "2026-03-07T12:00:00-05:00", "3:00", "2026-03-08T03:00:00-04:00"},
		{"America/New_York", "2026-03-07T12:00:00-05:00", "tomorrow noon", "2026-03-08T12:00:00-04:00"},
		{"America/New_York", "2026-03-07T12:00:00-05:00", "now + 1d", "2026-03-08T13:00:00-04:00"},
		{"America/New_York", "2026-03-07T12:00:00-05:00", "4pm + 3 days", "2026-03-10T16:00:00-04:00"},
		{"America/New_York", "2026-03-07T12:00:00-05:00", "4pm + 72h", "2026-03-10T17:00:00-04:00"},
		{"America/New_York", "2026-03-07T12:00:00-05:00", "2:30 + 1 day", skipped},
		{"CET-1CEST,M3.5.0,M10.5.0/3", "2026-01-01T00:00:00Z", "2026-03-29 02:30", skipped},
		{"CET-1CEST,M3.5.0,M10.5.0/3", "2026-01-01T00:00:00Z", "2026-10-25 02:30", "2026-10-25T02:30:00+02:00"},
		{"America/New_York", "2026-03-08T12:00:00-04:00", "2:30", "2026-03-09T02:30:00-04:00"},
		{"America/New_York", "2026-10-31T12:00:00-04:00", "1:30", "2026-11-01T01:30:00-04:00"},
		{"America/New_York", "2026-10-31T12:00:00-04:00", "2:00", "2026-11-01T02:00:00-05:00"},
		{"America/New_York", "2026-11-01T01:45:00-04:00", "1:30", "2026-11-02T01:30:00-05:00"},
		{"America/New_York", "2026-11-01T01:45:00-04:00", "1:30 -05:00", "2026-11-01T01:30:00-05:00"},
		{"Europe/Berlin", "2026-01-01T00:00:00Z", "2026-03-29 02:30", skipped},
		{"Europe/Berlin", "2026-01-01T00:00:00Z", "2026-10-25 02:30", "2026-10-25T02:30:00+02:00"},
		{"Europe/Berlin", "2040-12-30T00:00:00Z", "2041-01-01 12:00", "2041-01-01T12:00:00+01:00"},
		{"UTC", "2026-01-01T00:00:00Z", "2026-03-29 02:30 Europe/Berlin", skipped},
		{"Australia/Lord_Howe", "2026-01-01T00:00:00Z", "2026-10-04 02:15", skipped},
		{"Australia/Lord_Howe", "2026-01-01T00:00:00Z", "2026-04-05 01:45", "2026-04-05T01:45:00+11:00"},
		{"America/Havana", "2024-03-09T12:00:00-05:00", "midnight", skipped},
		{"America/Havana", "2024-11-02T12:00:00-04:00", "midnight", "2024-11-03T00:00:00-04:00"},
		{"Pacific/Apia", "2011-12-29T12:00:00-10:00", "tomorrow noon", skipped},
	} {
		got, err := ParseTime(test.text, mustTime(t, test.now), test.zone)
		if test.want == skipped {
			wantCause(t, test.zone+" "+test.text, err, "daylight saving")
		} else if err != nil || got.Format(time.RFC3339) != test.want {
			t.Errorf("%s at %s: %q = %v, %v; want %s", test.zone, test.now, test.text, got, err, test.want)
		}
	}
}

func TestBadZoneMattersOnlyWhereItIsNeeded(t *testing.T) {
	now := mustTime(t, tableNow)
	for _, text := range []string{"15:00", "tomorrow noon", "2031-01-02T15:00"} {
		_, err := ParseTime(text, now, "Europe/Berlinn")
		wantCause(t, text, err, `TZ="Europe/Berlinn"`)
	}
	for _, text := range []string{"now", "now + 1h", "@1925000000", "15:00 UTC", "2031-01-02T15:00:00Z"} {
		if got, err := ParseTime(text, now, "Europe/Berlinn"); err != nil || got.Location() != time.UTC {
			t.Errorf("ParseTime(%q) = %v, %v; want a time in UTC", text, got, err)
		}
	}
}

func TestUTCIsAmbiguousWhereTZRedefinesIt(t *testing.T) {
	const printed = "Thu Jul 31 10:00:00 UTC 2031"
	_, err := ParseTime(printed, mustTime(t, tableNow), "UTC+2")
	wantCause(t, printed, err, "TZ gives that name to another zone")
	if got, err := ParseTime(printed, mustTime(t, tableNow), "UTC0"); err != nil || !got.Equal(mustTime(t, "2031-07-31T10:00:00Z")) {
		t.Errorf("with TZ=UTC0: %v, %v", got, err)
	}
}

func TestParseTimeReadsRFC3339Back(t *testing.T) {
	now := mustTime(t, tableNow)
	property := func(n uint64, shift uint8, quarterHours int8) bool {
		want := now.Add(anyMagnitude(n, shift)).In(time.FixedZone("", int(quarterHours%57)*15*60))
		got, err := ParseTime(want.Format(time.RFC3339Nano), now, tableZone)
		return err == nil && got.Equal(want) && offsetAt(got) == offsetAt(want)
	}
	if err := quick.Check(property, seeded(5_000)); err != nil {
		t.Error(err)
	}
}

func FuzzParseTime(f *testing.F) {
	addSeeds(f, acceptedTimes)
	addSeeds(f, refusedTimes)
	now := mustTime(f, tableNow)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := ParseTime(text, now, tableZone)
		if err != nil {
			wantPrintable(t, text, err)
			return
		}
		if got.Before(now) || got.Sub(now) > MaxDuration {
			t.Fatalf("%q = %v, out of range", text, got)
		}
		if again, err := ParseTime(got.Format(time.RFC3339Nano), now, "UTC"); err != nil || !again.Equal(got) {
			t.Fatalf("%q = %v, but reads back as %v, %v", text, got, again, err)
		}
		if standard, err := time.Parse(time.RFC3339, text); err == nil && standard.After(now) && got.Sub(standard).Abs() > time.Nanosecond {
			t.Fatalf("%q = %v, but time.Parse gives %v", text, got, standard)
		}
	})
}

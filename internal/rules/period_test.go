package rules

import (
	"testing"
	"time"
)

func TestOncePerEndsWithTheLocalPeriod(t *testing.T) {
	t.Parallel()
	const berlin, newYork = "Europe/Berlin", "America/New_York"
	for _, c := range []struct {
		name, unit, zone, success string
		wait                      time.Duration
	}{
		{"a minute", "minute", "UTC", "2031-01-02T15:00:59Z", second},
		{"an hour, half an hour off UTC", "hour", "Asia/Kolkata", "2031-01-02T15:00:00Z", 30 * minute},
		{"a day of 23 hours", "day", berlin, "2031-03-30T00:00:00+01:00", 23 * hour},
		{"a day of 25 hours", "day", berlin, "2031-10-26T00:00:00+02:00", 25 * hour},
		{"the hour before a skipped one", "hour", newYork, "2031-03-09T01:30:00-05:00", 30 * minute},
		{"an hour that is then repeated", "hour", newYork, "2031-11-02T01:30:00-04:00", 30 * minute},
		{"a week ends on Sunday night", "week", berlin, "2031-01-05T23:00:00+01:00", hour},
		{"a week across the new year", "week", "UTC", "2030-12-30T00:00:00Z", 7 * day},
		{"the 31st", "month", newYork, "2031-01-31T12:00:00-05:00", 12 * hour},
		{"February", "month", "UTC", "2031-02-01T00:00:00Z", 28 * day},
		{"a leap February", "month", "UTC", "2032-02-01T00:00:00Z", 29 * day},
		{"five minutes", "5m", "UTC", "2031-01-02T15:09:00Z", minute},
		{"six hours on the local clock", "6h", "Asia/Kolkata", "2031-01-02T13:00:00+05:30", 5 * hour},
		{"six hours with one skipped", "6h", berlin, "2031-03-30T00:00:00+01:00", 5 * hour},
		{"December", "month", berlin, "2031-12-31T23:59:00+01:00", minute},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			k, p := newKey(t), oncePer(c.unit, c.zone)
			k.on(c.success).succeeds(p, 1)
			k.refuses(p, Period, c.wait)
			k.now = k.now.Add(c.wait - 1)
			k.refuses(p, Period, 1)
			k.now = k.now.Add(1)
			k.succeeds(p, 1)
		})
	}
}

func TestOncePerDayRunsOnEachDateOfAYearOfHourlyCalls(t *testing.T) {
	t.Parallel()
	// In Santiago, daylight saving skips midnight itself.
	for _, name := range []string{"Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			t.Fatal(err)
		}
		k, p, runs := newKey(t), oncePer("day", name), map[int]int{}
		for k.now = time.Date(2031, 1, 1, 0, 0, 0, 0, zone); k.now.Year() == 2031; k.now = k.now.Add(hour) {
			if k.ask(p, First).Allowed() {
				k.succeeds(p, 1)
				runs[k.now.YearDay()]++
			}
		}
		if len(runs) != 365 || k.Totals.Succeeded != 365 {
			t.Errorf("%s: %d runs on %d dates", name, k.Totals.Succeeded, len(runs))
		}
	}
}

func TestOncePerTriesAgainAfterAFailure(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), oncePer("day", "UTC")
	k.runs(p, Failed)
	k.runs(p, TimedOut)
	k.runs(p, Succeeded)
	k.runs(DefaultPolicy(), Failed)
	k.refuses(p, Period, 9*hour)
}

func TestOncePerCatchesUpWithOneRun(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), oncePer("day", "UTC")
	k.succeeds(p, 1)
	k.at(10*day).succeeds(p, 1)
	k.refuses(p, Period, 9*hour)
}

func TestASuccessCountsInThePeriodWhereItStarted(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), oncePer("day", "UTC")
	id := k.on("2031-01-02T23:50:00Z").starts(p)
	k.on("2031-01-03T00:10:00Z").ends(id, Succeeded)
	k.succeeds(p, 1)
}

func TestYesterdaysLateSuccessDoesNotReopenToday(t *testing.T) {
	t.Parallel()
	k, p := newKey(t), oncePer("day", "UTC")
	p.Concurrency = Unlimited
	slow := k.on("2031-01-02T23:50:00Z").starts(p)
	k.refuses(p, Busy, unknown)
	k.on("2031-01-03T00:00:00Z").succeeds(p, 1)
	k.on("2031-01-03T01:00:00Z").ends(slow, Succeeded)
	k.refuses(p, Period, 23*hour)
}

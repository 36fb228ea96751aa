package timespec

import "time"

// A "reading" is what a wall clock shows, kept as a time.Time in UTC so that
// calendar arithmetic on it knows nothing of daylight saving. time.Date cannot
// turn one into an instant: for a skipped or repeated reading, its choice
// differs between zones and is not reported.

// readingAt is what the clocks of t's zone show at t.
func readingAt(t time.Time) time.Time {
	return t.UTC().Add(offsetAt(t))
}

func offsetAt(t time.Time) time.Duration {
	_, seconds := t.Zone()
	return time.Duration(seconds) * time.Second
}

// firstInstantShowing finds when zone's clocks first show reading. It reports
// false if they skip it.
func firstInstantShowing(reading time.Time, zone *time.Location) (time.Time, bool) {
	const beyondAnyOffset = 2 * day
	instant := whenClocksReach(reading, reading.Add(-beyondAnyOffset).In(zone))
	return instant, readingAt(instant).Equal(reading)
}

// whenClocksReach finds the first instant, from t on, at which the clocks of
// t's zone show reading or something later.
func whenClocksReach(reading, t time.Time) time.Time {
	for readingAt(t).Before(reading) {
		t = advanceWithinOffset(t, reading.Sub(readingAt(t)))
	}
	return t
}

// advanceWithinOffset returns t+d, or the instant when the zone's offset
// changes if that is sooner.
func advanceWithinOffset(t time.Time, d time.Duration) time.Time {
	goal, offset := t.Add(d), offsetAt(t)
	for offsetAt(t) == offset {
		_, end := t.ZoneBounds()
		if end.IsZero() {
			return goal
		}
		if !end.After(t) {
			// Where a zone is given by a yearly rule, ZoneBounds takes a year to
			// be 365 days, so it makes no progress on a leap year's last day.
			end = t.Truncate(day).Add(day)
		}
		if !end.Before(goal) {
			return goal
		}
		t = end
	}
	return t
}

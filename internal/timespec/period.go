package timespec

import (
	"errors"
	"strings"
	"time"
)

// Period is a kind of calendar period in a time zone, such as a day in Berlin.
type Period struct {
	// Unit is "minute", "hour", "day", "week" or "month".
	Unit string `json:"unit"`
	// Zone is a name for LoadZone.
	Zone string `json:"zone,omitempty"`
}

// ParsePeriod reads a unit ("day") or its adverb ("daily"), and checks that
// the zone loads.
func ParsePeriod(text, zoneName string) (Period, error) {
	unit := strings.ToLower(tidySpaces(text))
	switch unit {
	case "daily":
		unit = "day"
	case "hourly", "weekly", "monthly":
		unit = strings.TrimSuffix(unit, "ly")
	}
	period := Period{Unit: unit, Zone: zoneName}
	if err := period.Validate(); err != nil {
		return Period{}, err
	}
	if _, err := cachedZone(zoneName); err != nil {
		return Period{}, err
	}
	return period, nil
}

// Validate checks the unit. It leaves the zone alone, so that a stored period
// stays usable on a host that lacks its zone.
func (p Period) Validate() error {
	switch p.Unit {
	case "minute", "hour", "day", "week", "month":
		return nil
	}
	return errors.New("the period must be minute, hour, day, week or month")
}

// End returns the first instant after t that lies in a later period, in t's
// location.
//
// A day, a week (from Monday) or a month is one period however long daylight
// saving makes it. A minute or an hour also ends when the clocks are changed,
// so a repeated hour is two periods and none outlasts a real hour.
//
// A zone that no longer loads counts as UTC, and an invalid unit as a day.
func (p Period) End(t time.Time) time.Time {
	local := t.In(zoneOrUTC(p.Zone))
	reading := readingAt(local)
	next := p.nextStart(reading)
	if p.Unit == "minute" || p.Unit == "hour" {
		return advanceWithinOffset(local, next.Sub(reading)).In(t.Location())
	}
	return whenClocksReach(next, local).In(t.Location())
}

// nextStart is the clock reading at which the period after reading's begins.
func (p Period) nextStart(reading time.Time) time.Time {
	midnight := reading.Truncate(day)
	switch p.Unit {
	case "minute":
		return reading.Truncate(time.Minute).Add(time.Minute)
	case "hour":
		return reading.Truncate(time.Hour).Add(time.Hour)
	case "week":
		return midnight.AddDate(0, 0, 7-daysBetween(time.Monday, reading.Weekday()))
	case "month":
		return time.Date(reading.Year(), reading.Month()+1, 1, 0, 0, 0, 0, time.UTC)
	}
	return midnight.Add(day)
}

// daysBetween counts forward from one weekday to another: 0 to 6.
func daysBetween(from, to time.Weekday) int {
	return int(to-from+7) % 7
}

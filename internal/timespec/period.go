package timespec

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Period is a kind of calendar period in a time zone, such as a day in Berlin.
type Period struct {
	// Unit is "minute", "hour", "day", "week", "month", "forever", or a span as FormatDuration writes it.
	Unit string `json:"unit"`
	// Zone is a name for LoadZone.
	Zone string `json:"zone,omitempty"`
}

// periodChoices ends every complaint about a period.
const periodChoices = "the period must be minute, hour, day, week, month or forever, or a span that divides an hour or a day, such as 5m or 6h"

// Never is the end of the period "forever".
var Never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// ParsePeriod reads a unit ("day"), its adverb ("daily") or a span ("5m"), and
// checks that the zone loads.
func ParsePeriod(text, zoneName string) (Period, error) {
	unit, err := parsePeriodUnit(tidySpaces(text))
	if err != nil {
		return Period{}, err
	}
	if _, err := cachedZone(zoneName); err != nil {
		return Period{}, err
	}
	return Period{Unit: unit, Zone: zoneName}, nil
}

// parsePeriodUnit gives every spelling of a period the same Unit.
func parsePeriodUnit(text string) (string, error) {
	switch lower := strings.ToLower(text); lower {
	case "minute", "hour", "day", "week", "month", "forever":
		return lower, nil
	case "daily":
		return "day", nil
	case "hourly", "weekly", "monthly":
		return strings.TrimSuffix(lower, "ly"), nil
	}
	span, err := ParseDuration(text)
	switch {
	case err != nil && startsWithDigit(text):
		return "", fmt.Errorf("%w; %s", err, periodChoices)
	case err != nil || span == 0:
		return "", errors.New(periodChoices)
	case day%span != 0:
		return "", fmt.Errorf("%s does not divide a day: %s", FormatDuration(span), periodChoices)
	case span == time.Minute:
		return "minute", nil
	case span == time.Hour:
		return "hour", nil
	case span == day:
		return "day", nil
	}
	return FormatDuration(span), nil
}

// Validate checks the unit. It leaves the zone alone, so that a stored period
// stays usable on a host that lacks its zone.
func (p Period) Validate() error {
	if unit, err := parsePeriodUnit(p.Unit); err != nil || unit != p.Unit {
		return errors.New(periodChoices)
	}
	return nil
}

// IsSpan reports whether the period is a span such as 5m, and not a unit with a name.
func (p Period) IsSpan() bool { return startsWithDigit(p.Unit) }

// Current names the period under way, for a sentence: "today", "this week", "in this 5m period".
func (p Period) Current() string {
	switch {
	case p.IsSpan():
		return "in this " + p.Unit + " period"
	case p.Unit == "day":
		return "today"
	case p.Unit == "forever":
		return "once, which counts until guard reset"
	}
	return "this " + p.Unit
}

// End returns the first instant after t that lies in a later period, in t's
// location.
//
// Spans count from midnight, and weeks from Monday. A period longer than an hour
// is one period however long daylight saving makes it. One of an hour or less
// also ends when the clocks are changed, so a repeated hour has its periods
// twice, and none outlasts its real length.
//
// A zone that no longer loads counts as UTC, and an invalid unit as a day.
func (p Period) End(t time.Time) time.Time {
	if p.Unit == "forever" {
		return Never
	}
	local := t.In(zoneOrUTC(p.Zone))
	reading := readingAt(local)
	next := p.nextStart(reading)
	if p.step() <= time.Hour {
		return advanceWithinOffset(local, next.Sub(reading)).In(t.Location())
	}
	return whenClocksReach(next, local).In(t.Location())
}

// nextStart is the clock reading at which the period after reading's begins.
func (p Period) nextStart(reading time.Time) time.Time {
	switch p.Unit {
	case "week":
		return reading.Truncate(day).AddDate(0, 0, 7-daysBetween(time.Monday, reading.Weekday()))
	case "month":
		return time.Date(reading.Year(), reading.Month()+1, 1, 0, 0, 0, 0, time.UTC)
	}
	step := p.step()
	return reading.Truncate(step).Add(step)
}

// step is the period's length on the clock, or a day if it is longer.
func (p Period) step() time.Duration {
	switch {
	case p.Unit == "minute":
		return time.Minute
	case p.Unit == "hour":
		return time.Hour
	case p.IsSpan():
		if span, err := ParseDuration(p.Unit); err == nil && span > 0 && day%span == 0 {
			return span
		}
	}
	return day
}

// daysBetween counts forward from one weekday to another: 0 to 6.
func daysBetween(from, to time.Weekday) int {
	return int(to-from+7) % 7
}

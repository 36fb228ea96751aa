package timespec

import (
	"fmt"
	"strings"
	"time"
)

// resolve finds the instant that the phrase means at now. localName is for LoadZone.
func (p phrase) resolve(now time.Time, localName string) (time.Time, error) {
	zone, err := p.location(localName)
	if err != nil {
		return time.Time{}, err
	}
	reading, err := p.reading(now.In(zone))
	if err != nil {
		return time.Time{}, err
	}
	instant, err := p.instantShowing(reading, zone)
	if err != nil || p.increment == nil {
		return instant, err
	}
	// Days are days of the calendar, so that 4pm + 3 days is at 4pm whatever daylight saving does.
	days := p.increment.inDays.Truncate(day)
	if days > 0 {
		instant, err = onlyIfShown(reading.Add(days), zone)
	}
	return instant.Add(p.increment.total - days), err
}

// location is the zone that the phrase names, or else the local one.
func (p phrase) location(localName string) (*time.Location, error) {
	if p.zone == nil {
		return cachedZone(localName)
	}
	if p.zone == time.UTC {
		// With TZ=UTC+2, date(1) prints a time two hours behind, and calls it UTC.
		name, offset := time.Unix(0, 0).In(zoneOrUTC(localName)).Zone()
		if offset != 0 && strings.EqualFold(name, p.zoneWord) {
			return nil, fmt.Errorf("%s is ambiguous, as TZ gives that name to another zone: write Z, or an offset", quoted(p.zoneWord))
		}
	}
	return p.zone, nil
}

// reading is what the clocks of now's zone show at the time meant, before any increment.
func (p phrase) reading(now time.Time) (time.Time, error) {
	date, recursInDays, err := p.day.firstDate(readingAt(now).Truncate(day))
	if err != nil {
		return time.Time{}, err
	}
	if p.weekday.kind == byWeekday && date.Weekday() != p.weekday.weekday {
		return time.Time{}, fmt.Errorf("%s is a %s, not a %s", date.Format(time.DateOnly), date.Weekday(), p.weekday.weekday)
	}
	reading := date.Add(p.clock)
	// An increment counts from today, as in at(1), even if today's time is past.
	if recursInDays == 0 || p.day.kind == anyDay && p.increment != nil {
		return reading, nil
	}
	// There is no allowance for the current second here: a job that schedules
	// itself for the time at which it just started means the next one.
	for {
		if instant, _ := firstInstantShowing(reading, now.Location()); !instant.Before(now) {
			return reading, nil
		}
		reading = reading.AddDate(0, 0, recursInDays)
	}
}

// instantShowing finds when zone's clocks show reading. If the phrase has the zone's
// abbreviation, they must go by it then, which also picks one of a repeated hour's two instants.
func (p phrase) instantShowing(reading time.Time, zone *time.Location) (time.Time, error) {
	if p.zoneWord == "" || p.zone != nil {
		return onlyIfShown(reading, zone)
	}
	for _, near := range []time.Time{reading.Add(-day), reading.Add(day)} {
		instant := reading.Add(-offsetAt(near.In(zone))).In(zone)
		name, _ := instant.Zone()
		if p.day.date.hasYear && strings.EqualFold(name, p.zoneWord) && readingAt(instant).Equal(reading) {
			return instant, nil
		}
	}
	_, err := parseZoneWord(p.zoneWord)
	return time.Time{}, err
}

func onlyIfShown(reading time.Time, zone *time.Location) (time.Time, error) {
	instant, exists := firstInstantShowing(reading, zone)
	if !exists {
		return time.Time{}, fmt.Errorf("%s does not exist: the clocks skip it for daylight saving", reading.Format(readingLayout))
	}
	return instant, nil
}

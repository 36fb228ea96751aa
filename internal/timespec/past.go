package timespec

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Past is an instant, or a distance back from a clock that is read later, such as a server's. The zero Past is no time.
type Past struct {
	At  time.Time
	Ago time.Duration
}

// Before is the instant that is meant at now.
func (p Past) Before(now time.Time) time.Time {
	if p.Ago > 0 {
		return now.Add(-p.Ago)
	}
	return p.At
}

// ParsePast reads a duration, which "ago" may follow, or a time as ParseTime does. But a clock time, a
// weekday or a date with no year means its latest occurrence, and a day with no clock time means its start.
func ParsePast(text string, now time.Time, zoneName string) (Past, error) {
	text = tidySpaces(text)
	if _, notClock := parseClock(text); isCompactClock(text) && notClock == nil {
		return Past{}, fmt.Errorf("it could be seconds or a time of day: write %ss or %s:%s", text, text[:2], text[2:])
	} else if isDigits(text) && len(text) >= len("20310102") {
		return Past{}, errors.New("it could be seconds or a date: write it as 3600s, 2031-01-02 or @1925000000")
	}
	ago, notDuration := ParseDuration(strings.TrimSuffix(text, " ago"))
	if notDuration == nil {
		return Past{Ago: max(ago, time.Nanosecond)}, nil
	} else if strings.EqualFold(text, "now") {
		return Past{Ago: time.Nanosecond}, nil
	}
	instant, err := parsePastInstant(text, now.Round(0), zoneName)
	switch {
	case err != nil && !strings.ContainsAny(text, ":@") && !looksLikeDate(text) && (text == "" || strings.ContainsAny(text[:1], "-0123456789")):
		return Past{}, notDuration
	case err == nil && instant.After(now):
		return Past{}, fmt.Errorf("in the future: it is now %s", now.In(instant.Location()).Format(readingLayout+" MST"))
	}
	return Past{At: instant}, err
}

func parsePastInstant(text string, now time.Time, zoneName string) (time.Time, error) {
	if seconds, found := strings.CutPrefix(text, "@"); found {
		return parseEpoch(seconds)
	}
	p, err := parsePhrase(text)
	if err != nil && (p.clockWord != "" || p.day.kind == anyDay) {
		return time.Time{}, err
	}
	zone, err := p.location(zoneName)
	if err != nil {
		return time.Time{}, err
	}
	// The latest occurrence is the next one after a day, a week or a year ago.
	switch now = now.In(zone); p.day.kind {
	case anyDay:
		now = now.AddDate(0, 0, -1).Add(time.Nanosecond)
	case byWeekday:
		now = now.AddDate(0, 0, -7).Add(time.Nanosecond)
	case byDate:
		now = now.AddDate(-1, 0, 1)
	case yesterday, today, tomorrow, byNextWeekday:
	}
	return p.resolve(now, zoneName)
}

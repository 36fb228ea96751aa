package timespec

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A dayName is the part of a phrase that says which day.
type dayName struct {
	kind    dayKind
	weekday time.Weekday // for byWeekday and byNextWeekday
	date    date         // for byDate
}

type dayKind int

const (
	anyDay dayKind = iota
	yesterday
	today
	tomorrow
	byWeekday
	byNextWeekday
	byDate
)

// A date is a day of the calendar as typed, which may not exist.
type date struct {
	year    int
	hasYear bool
	month   time.Month
	day     int
}

// firstDate returns the earliest date that the name can mean, as its reading at 00:00, and how many
// days later it applies again: 0 if it never does.
func (n dayName) firstDate(currentDate time.Time) (first time.Time, recursInDays int, err error) {
	switch n.kind {
	case yesterday:
		return currentDate.Add(-day), 0, nil
	case today:
		return currentDate, 0, nil
	case tomorrow:
		return currentDate.Add(day), 0, nil
	case byWeekday:
		return currentDate.AddDate(0, 0, daysBetween(currentDate.Weekday(), n.weekday)), 7, nil
	case byNextWeekday:
		return currentDate.AddDate(0, 0, 7-daysBetween(n.weekday, currentDate.Weekday())), 0, nil
	case byDate:
		first, err = n.date.from(currentDate)
		return first, 0, err
	case anyDay:
	}
	return currentDate, 1, nil
}

// from places the date in the calendar. With no year, it is the first such date from currentDate on.
func (d date) from(currentDate time.Time) (time.Time, error) {
	if d.hasYear {
		if reading, exists := d.in(d.year); exists {
			return reading, nil
		}
		return time.Time{}, fmt.Errorf("there is no day %d in %s %d", d.day, d.month, d.year)
	}
	const mostYearsToALeapDay = 8
	for years := range mostYearsToALeapDay + 1 {
		if reading, exists := d.in(currentDate.Year() + years); exists && !reading.Before(currentDate) {
			return reading, nil
		}
	}
	return time.Time{}, fmt.Errorf("there is no day %d in %s", d.day, d.month)
}

func (d date) in(year int) (reading time.Time, exists bool) {
	reading = time.Date(year, d.month, d.day, 0, 0, 0, 0, time.UTC)
	return reading, reading.Day() == d.day
}

// dayByWord knows "yesterday", "today", "tomorrow", and weekdays.
func dayByWord(word string) (dayName, bool) {
	switch strings.ToLower(word) {
	case "yesterday":
		return dayName{kind: yesterday}, true
	case "today":
		return dayName{kind: today}, true
	case "tomorrow":
		return dayName{kind: tomorrow}, true
	}
	for weekday := time.Sunday; weekday <= time.Saturday; weekday++ {
		if abbreviates(word, weekday.String()) {
			return dayName{kind: byWeekday, weekday: weekday}, true
		}
	}
	return dayName{}, false
}

func monthByWord(word string) (time.Month, bool) {
	for month := time.January; month <= time.December; month++ {
		if abbreviates(word, month.String()) {
			return month, true
		}
	}
	return 0, false
}

// abbreviates reports whether word is name, whole or cut to three letters or more.
func abbreviates(word, name string) bool {
	_, found := cutPrefixFold(name, word)
	return found && len(word) >= 3
}

// namedDate reads "Jul 31" or "31 July".
func namedDate(first, second string) (date, bool) {
	if startsWithDigit(first) {
		first, second = second, first
	}
	month, isMonth := monthByWord(first)
	digits, suffix := cutWhile(second, isDigit)
	dayOfMonth, isDay := smallNumber(digits, 1, 2)
	isDay = isDay && slices.Contains([]string{"", "st", "nd", "rd", "th"}, strings.ToLower(suffix))
	return date{month: month, day: dayOfMonth}, isMonth && isDay
}

// looksLikeDate also holds for dates that parseDate refuses, so that it can say why.
func looksLikeDate(word string) bool {
	digits, rest := cutWhile(word, isDigit)
	if digits == "" || rest == "" {
		return false
	}
	return rest[0] == '-' || rest[0] == '/' || rest[0] == '.' && strings.Count(rest, ".") == 2 && !strings.ContainsAny(rest, "mM")
}

// parseDate reads 2031-01-02 or 2031/01/02. The word must look like a date.
func parseDate(word string) (date, error) {
	yearDigits, rest := cutWhile(word, isDigit)
	year, ok := smallNumber(yearDigits, 4, 4)
	if !ok {
		return date{}, errors.New("the date is ambiguous unless a four-digit year comes first, then the month and the day")
	}
	separator := rest[:1]
	monthDigits, dayDigits, _ := strings.Cut(rest[1:], separator)
	month, monthOK := smallNumber(monthDigits, 1, 2)
	dayOfMonth, dayOK := smallNumber(dayDigits, 1, 2)
	switch {
	case !monthOK || !dayOK || separator == ".":
		return date{}, errors.New("the date is not in the form YYYY-MM-DD")
	case month < 1 || month > 12:
		return date{}, fmt.Errorf("there is no month %d", month)
	}
	return date{year: year, hasYear: true, month: time.Month(month), day: dayOfMonth}, nil
}

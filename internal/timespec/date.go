package timespec

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// A dayName is the part of a phrase that says which day.
type dayName struct {
	kind    dayKind
	weekday time.Weekday // for byWeekday
	date    time.Time    // for byDate: its reading at 00:00
}

type dayKind int

const (
	anyDay dayKind = iota
	today
	tomorrow
	byWeekday
	byDate
)

// firstDate returns the earliest date that the name can mean, and how many days
// later it applies again: 0 if it never does.
func (n dayName) firstDate(currentDate time.Time) (date time.Time, recursInDays int) {
	switch n.kind {
	case today:
		return currentDate, 0
	case tomorrow:
		return currentDate.Add(day), 0
	case byWeekday:
		return currentDate.AddDate(0, 0, daysBetween(currentDate.Weekday(), n.weekday)), 7
	case byDate:
		return n.date, 0
	}
	return currentDate, 1
}

// dayByWord knows "today", "tomorrow", and weekdays cut to three letters or more.
func dayByWord(lower string) (dayName, bool) {
	switch lower {
	case "today":
		return dayName{kind: today}, true
	case "tomorrow":
		return dayName{kind: tomorrow}, true
	}
	for weekday := time.Sunday; weekday <= time.Saturday; weekday++ {
		if len(lower) >= 3 && strings.HasPrefix(strings.ToLower(weekday.String()), lower) {
			return dayName{kind: byWeekday, weekday: weekday}, true
		}
	}
	return dayName{}, false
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
func parseDate(word string) (time.Time, error) {
	yearDigits, rest := cutWhile(word, isDigit)
	year, ok := smallNumber(yearDigits, 4, 4)
	if !ok {
		return time.Time{}, errors.New("the date is ambiguous unless a four-digit year comes first, then the month and the day")
	}
	separator := rest[:1]
	monthDigits, dayDigits, _ := strings.Cut(rest[1:], separator)
	month, monthOK := smallNumber(monthDigits, 1, 2)
	dayOfMonth, dayOK := smallNumber(dayDigits, 1, 2)
	switch {
	case !monthOK || !dayOK || separator == ".":
		return time.Time{}, errors.New("the date is not in the form YYYY-MM-DD")
	case month < 1 || month > 12:
		return time.Time{}, fmt.Errorf("there is no month %d", month)
	}
	date := time.Date(year, time.Month(month), dayOfMonth, 0, 0, 0, 0, time.UTC)
	if date.Day() != dayOfMonth {
		return time.Time{}, fmt.Errorf("there is no day %d in %s %d", dayOfMonth, time.Month(month), year)
	}
	return date, nil
}

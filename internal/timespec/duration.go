// Package timespec reads durations, quotas, times and calendar periods as
// people type them, and writes durations back.
//
// The grammars are strict: text that could mean two things is refused, never
// guessed at. An error gives only the cause; the caller adds the flag, the
// value and an example.
package timespec

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	day  = 24 * time.Hour
	week = 7 * day
)

// MaxDuration is the longest duration accepted: ten years, with as many leap
// days as ten years can hold.
const MaxDuration = (10*365 + 3) * day

// ParseDuration reads a bare number of seconds ("60") or a sum of terms
// ("1h30m", "1.5h", "2 days"). A day is 24 hours. A fraction of a nanosecond
// is rounded up, so that only zero means zero.
func ParseDuration(text string) (time.Duration, error) {
	rest := tidySpaces(text)
	switch {
	case rest == "":
		return 0, errors.New("the duration is empty")
	case strings.HasPrefix(rest, "-"):
		return 0, errors.New("a duration cannot be negative")
	case strings.Contains(rest, ","):
		return 0, errors.New("a comma is ambiguous: write fractions with a point, and no separators")
	case strings.Contains(rest, ":"):
		return 0, errors.New("a colon is ambiguous: give each number its unit")
	}

	var total time.Duration
	var units []time.Duration
	for rest != "" {
		number, unitName, after, err := cutTerm(rest)
		if err != nil {
			return 0, err
		}
		unit, err := termUnit(number, unitName, units)
		if err != nil {
			return 0, err
		}
		term, ok := multiply(number, unit)
		if !ok || term > MaxDuration-total {
			return 0, errors.New("longer than 10 years")
		}
		total, units, rest = total+term, append(units, unit), after
	}
	return total, nil
}

// cutTerm splits a number and the name of its unit from the front of text.
// Only the last term can lack a unit.
func cutTerm(text string) (number, unitName, rest string, err error) {
	number, rest = cutWhile(text, func(r rune) bool { return isDigit(r) || r == '.' })
	if number == "" {
		return "", "", "", fmt.Errorf("expected a number at %q", firstWord(text))
	}
	if !isDigits(strings.Replace(number, ".", "", 1)) {
		return "", "", "", fmt.Errorf("%q is not a number", number)
	}
	unitName, rest = cutWhile(strings.TrimPrefix(rest, " "), unicode.IsLetter)
	if unitName == "" && rest != "" {
		return "", "", "", fmt.Errorf("expected a unit at %q", firstWord(rest))
	}
	return number, unitName, strings.TrimPrefix(rest, " "), nil
}

// termUnit gives the length of a term's unit, in the light of the units before it.
func termUnit(number, name string, earlier []time.Duration) (time.Duration, error) {
	switch {
	case name == "" && len(earlier) == 0:
		return time.Second, nil
	case name == "":
		return 0, fmt.Errorf("%q is ambiguous without a unit", number)
	case name == "M" && slices.Contains(earlier, time.Hour):
		name = "m" // Months never follow hours, so 1H30M has one meaning.
	}
	unit, err := unitLength(name)
	if err != nil {
		return 0, err
	}
	if slices.Contains(earlier, unit) {
		return 0, fmt.Errorf("the unit %q is given twice", name)
	}
	return unit, nil
}

func unitLength(name string) (time.Duration, error) {
	if name == "M" {
		return 0, errors.New(`"M" could mean minutes or months: write 1m or 30d`)
	}
	switch strings.ToLower(name) {
	case "ns", "nanosecond", "nanoseconds":
		return time.Nanosecond, nil
	case "us", "\u00b5s", "\u03bcs", "microsecond", "microseconds":
		return time.Microsecond, nil
	case "ms", "msec", "msecs", "millisecond", "milliseconds":
		return time.Millisecond, nil
	case "s", "sec", "secs", "second", "seconds":
		return time.Second, nil
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute, nil
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour, nil
	case "d", "day", "days":
		return day, nil
	case "w", "wk", "wks", "week", "weeks":
		return week, nil
	case "mo", "mos", "mon", "mth", "mths", "month", "months":
		return 0, errors.New("months are ambiguous, as their length varies: write 30d")
	case "y", "yr", "yrs", "year", "years":
		return 0, errors.New("years are ambiguous, as their length varies: write 365d")
	}
	return 0, fmt.Errorf("unknown unit %q: the units are ms, s, m, h, d and w", name)
}

// multiply scales unit by a decimal number, or reports that the whole part
// alone exceeds MaxDuration. It uses integers because a float64 cannot hold
// months of nanoseconds exactly.
func multiply(number string, unit time.Duration) (time.Duration, bool) {
	wholeDigits, fractionDigits, _ := strings.Cut(number, ".")
	whole, err := strconv.ParseInt("0"+wholeDigits, 10, 64)
	if err != nil || whole > int64(MaxDuration/unit) {
		return 0, false
	}
	var fraction time.Duration
	for _, digit := range slices.Backward([]byte(fractionDigits)) {
		fraction = (time.Duration(digit-'0')*unit + fraction + 9) / 10
	}
	return time.Duration(whole)*unit + fraction, true
}

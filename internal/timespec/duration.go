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

// IsForever reports whether text is one of the words for a wait with no end.
func IsForever(text string) bool {
	word := strings.TrimSpace(text)
	return strings.EqualFold(word, "forever") || strings.EqualFold(word, "infinity")
}

// ParseDuration reads a bare number of seconds ("60"), a sum of terms ("1h30m",
// "1.5h", "2 days") or ISO 8601 ("P1DT2H"), each with an optional "+". A day is
// 24 hours. A fraction of a nanosecond is rounded up, so that only zero means zero.
func ParseDuration(text string) (time.Duration, error) {
	parsed, err := parseLength(strings.TrimPrefix(strings.TrimSpace(text), "+"))
	return parsed.total, err
}

// A length is a duration that remembers how much of it was written in days and weeks.
type length struct {
	total, inDays time.Duration
}

// parseLength reads a duration that has no sign.
func parseLength(text string) (length, error) {
	text = tidySpaces(text)
	switch {
	case text == "":
		return length{}, errors.New("the duration is empty")
	case strings.HasPrefix(text, "-"):
		return length{}, errors.New("a duration cannot be negative")
	case strings.Contains(text, ","):
		return length{}, errors.New("a comma is ambiguous: write fractions with a point, and no separators")
	case strings.Contains(text, ":"):
		return length{}, errors.New("a colon is ambiguous: give each number its unit")
	case looksLikeISODuration(text):
		return parseISODuration(text)
	}
	return sumTerms(text)
}

func sumTerms(rest string) (length, error) {
	var sum length
	var units []time.Duration
	for rest != "" {
		number, unitName, after, err := cutTerm(rest)
		if err != nil {
			return length{}, err
		}
		unit, err := termUnit(number, unitName, units)
		if err != nil {
			return length{}, err
		}
		term, ok := multiply(number, unit)
		if !ok || term > MaxDuration-sum.total {
			return length{}, errors.New("longer than 10 years")
		}
		if unit >= day {
			sum.inDays += term
		}
		sum.total, units, rest = sum.total+term, append(units, unit), after
	}
	return sum, nil
}

func looksLikeISODuration(text string) bool {
	rest, found := cutPrefixFold(text, "P")
	rest, _ = cutPrefixFold(rest, "T")
	return found && (rest == "" || startsWithDigit(rest))
}

// parseISODuration reads P1W2DT3H4M5S. Without the P and the T, that is a sum of terms.
func parseISODuration(text string) (length, error) {
	date, clock, hasClock := strings.Cut(strings.ToLower(text[1:]), "t")
	switch {
	case strings.Contains(date, "y"):
		return length{}, errors.New("years are ambiguous, as their length varies: write P365D")
	case strings.Contains(date, "m"):
		return length{}, errors.New("months are ambiguous, as their length varies: write P30D, or PT1M for a minute")
	case !hasOnlyUnits(date, "wd") || !hasOnlyUnits(clock, "hms") || clock == "" && (hasClock || date == ""):
		return length{}, errors.New("an ISO 8601 duration has W and D after the P, then H, M and S after a T: P1DT2H")
	}
	return sumTerms(date + clock)
}

// hasOnlyUnits reports whether each number in text is followed by one of the letters in units.
func hasOnlyUnits(text, units string) bool {
	for text != "" {
		number, rest := cutWhile(text, isDigitOrPoint)
		if number == "" || rest == "" || !strings.Contains(units, rest[:1]) {
			return false
		}
		text = rest[1:]
	}
	return true
}

// cutTerm splits a number and the name of its unit from the front of text.
// Only the last term can lack a unit.
func cutTerm(text string) (number, unitName, rest string, err error) {
	number, rest = cutWhile(text, isDigitOrPoint)
	if number == "" {
		return "", "", "", fmt.Errorf("expected a number at %s", quoted(firstWord(text)))
	}
	if !isDigits(strings.Replace(number, ".", "", 1)) {
		return "", "", "", fmt.Errorf("%s is not a number", quoted(number))
	}
	unitName, rest = cutWhile(strings.TrimPrefix(rest, " "), unicode.IsLetter)
	if unitName == "" && rest != "" {
		return "", "", "", fmt.Errorf("expected a unit at %s", quoted(firstWord(rest)))
	}
	return number, unitName, strings.TrimPrefix(rest, " "), nil
}

// termUnit gives the length of a term's unit, in the light of the units before it.
func termUnit(number, name string, earlier []time.Duration) (time.Duration, error) {
	switch {
	case name == "" && len(earlier) == 0:
		return time.Second, nil
	case name == "":
		return 0, fmt.Errorf("%s is ambiguous without a unit", quoted(number))
	case name == "M" && slices.Contains(earlier, time.Hour):
		name = "m" // Months never follow hours, so 1H30M has one meaning.
	}
	unit, err := unitLength(name)
	if err != nil {
		return 0, err
	}
	if slices.Contains(earlier, unit) {
		return 0, fmt.Errorf("the unit %s is given twice", quoted(name))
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
	return 0, fmt.Errorf("unknown unit %s: the units are ms, s, m, h, d and w", quoted(name))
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

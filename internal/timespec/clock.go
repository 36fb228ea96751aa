package timespec

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// parseClock reads a lower-case time of day and returns how far it is from 00:00.
func parseClock(word string) (time.Duration, error) {
	switch word {
	case "midnight":
		return 0, nil
	case "noon":
		return 12 * time.Hour, nil
	}
	if isCompactClock(word) {
		word = word[:2] + ":" + word[2:]
	}
	digits, suffix := cutWhile(word, func(r rune) bool { return isDigit(r) || r == ':' || r == '.' })
	hoursAtStart, twelveHour := meridiem(suffix)
	hour, minute, second, fraction, ok := clockFields(digits)
	switch {
	case !ok || suffix != "" && !twelveHour:
		return 0, fmt.Errorf("%s is not a time of day", quoted(word))
	case twelveHour && (hour < 1 || hour > 12):
		return 0, errors.New("with am or pm, the hour must be from 1 to 12")
	case hour > 23:
		return 0, errors.New("the hour must be from 0 to 23")
	case minute > 59 || second > 59:
		return 0, errors.New("minutes and seconds must be from 00 to 59")
	}
	if twelveHour {
		hour = hoursAtStart + hour%12
	}
	return time.Duration((hour*60+minute)*60+second)*time.Second + fraction, nil
}

// isCompactClock spots 1530.
func isCompactClock(word string) bool { return len(word) == 4 && isDigits(word) }

// clockFields reads H, H:MM, H:MM:SS or H:MM:SS.FRACTION.
func clockFields(text string) (hour, minute, second int, fraction time.Duration, ok bool) {
	hourDigits, rest, hasMinute := strings.Cut(text, ":")
	minuteDigits, secondText, hasSecond := strings.Cut(rest, ":")
	hour, ok = smallNumber(hourDigits, 1, 2)
	if ok && hasMinute {
		minute, ok = smallNumber(minuteDigits, 2, 2)
	}
	if ok && hasSecond {
		secondText, fraction, ok = cutFraction(secondText)
	}
	if ok && hasSecond {
		second, ok = smallNumber(secondText, 2, 2)
	}
	return hour, minute, second, fraction, ok
}

// meridiem returns the hour at which the half of the day called am or pm starts.
func meridiem(word string) (startHour int, found bool) {
	switch strings.ToLower(word) {
	case "am", "a.m.":
		return 0, true
	case "pm", "p.m.":
		return 12, true
	}
	return 0, false
}

// cutFraction splits an optional decimal fraction from a number of seconds.
func cutFraction(seconds string) (whole string, fraction time.Duration, ok bool) {
	whole, digits, found := strings.Cut(seconds, ".")
	if found && !isDigits(digits) {
		return "", 0, false
	}
	fraction, ok = multiply("."+digits, time.Second)
	return whole, fraction, ok
}

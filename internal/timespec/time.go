package timespec

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const readingLayout = "2006-01-02 15:04:05"

// ParseTime reads an instant from now to MaxDuration ahead, in one of these forms:
//
//	now, now + DURATION
//	@SECONDS                         since 1970
//	[DAY] CLOCK [ZONE] [+ DURATION]  or CLOCK DAY; this covers RFC 3339 and what date(1) prints
//
// DAY is today, tomorrow, a weekday, next and a weekday, a date with the year
// first, or one that names its month. CLOCK is 15:00, 15:00:30, 1500, 3pm,
// 3:30 pm, noon or midnight (the start of the day). ZONE is UTC, Z, an offset or
// an IANA name, and defaults to the one that zoneName gives to LoadZone. The
// result is in that zone.
//
// A clock time alone, or with a weekday, means its next occurrence. A time that
// daylight saving repeats means the first, and one that it skips is refused.
func ParseTime(text string, now time.Time, zoneName string) (time.Time, error) {
	now = now.Round(0)
	instant, err := parseInstant(tidySpaces(text), now, zoneName)
	switch {
	case err != nil:
		return time.Time{}, err
	case instant.Unix() < now.Unix():
		return time.Time{}, fmt.Errorf("in the past: it is now %s", now.In(instant.Location()).Format(readingLayout+" MST"))
	case instant.Before(now):
		// The output of date(1) is a fraction of a second old when it gets here.
		return now.In(instant.Location()), nil
	case instant.Sub(now) > MaxDuration:
		return time.Time{}, errors.New("more than 10 years ahead")
	}
	return instant, nil
}

func parseInstant(text string, now time.Time, zoneName string) (time.Time, error) {
	if text == "" {
		return time.Time{}, errors.New("the time is empty")
	}
	// In the next two forms the zone only affects how the result is shown.
	if seconds, found := strings.CutPrefix(text, "@"); found {
		instant, err := parseEpoch(seconds)
		return instant.In(zoneOrUTC(zoneName)), err
	}
	if rest, found := cutPrefixFold(text, "now"); found && (rest == "" || strings.ContainsAny(rest[:1], " +-")) {
		delay, err := parseDelay(strings.TrimSpace(rest))
		return now.Add(delay).In(zoneOrUTC(zoneName)), err
	}

	phrase, err := parsePhrase(text)
	if err != nil {
		return time.Time{}, withDelayHint(err, text)
	}
	return phrase.resolve(now, zoneName)
}

func withDelayHint(err error, text string) error {
	span, _ := cutPrefixFold(strings.TrimPrefix(text, "+"), "in ")
	if _, notSpan := parseLength(span); notSpan != nil || !hasLetter(span) || len(span) > maxQuoted {
		return err
	}
	return fmt.Errorf("%w; for a delay, write --in '%s'", err, strings.TrimSpace(span))
}

func parseEpoch(text string) (time.Time, error) {
	whole, fraction, ok := cutFraction(text)
	if !ok || !isDigits(whole) {
		return time.Time{}, errors.New(`expected seconds since 1970 after "@"`)
	}
	const yearFiveThousand = 100_000_000_000
	seconds, err := strconv.ParseInt(whole, 10, 64)
	if err != nil || seconds > yearFiveThousand {
		return time.Time{}, errors.New(`more than 10 years ahead: "@" takes seconds, not milliseconds`)
	}
	return time.Unix(seconds, int64(fraction)), nil
}

// parseDelay reads what follows "now".
func parseDelay(text string) (time.Duration, error) {
	switch {
	case text == "":
		return 0, nil
	case text[0] == '+':
		delay, err := parseLength(text[1:])
		return delay.total, err
	case text[0] == '-':
		return 0, errors.New("in the past")
	}
	return 0, errors.New(`only "+" and a duration can follow "now"`)
}

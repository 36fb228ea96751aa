package timespec

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

// looksLikePOSIXRule spots "UTC+2" and "CET-1CEST,M3.5.0,M10.5.0/3".
func looksLikePOSIXRule(name string) bool {
	beforeSlash, _, _ := strings.Cut(name, "/")
	return strings.ContainsFunc(beforeSlash, isDigit)
}

// loadPOSIXRule makes a zone of a rule such as "CST-8". The time package reads such rules only where
// they end a zone file, so the rule is given to it as the end of a file with no other content.
func loadPOSIXRule(rule string) (*time.Location, error) {
	// The time package would take any text for a zone's abbreviation, and a week for its offset.
	const (
		name   = `(?:[A-Za-z]{3,16}|<[A-Za-z0-9+-]{3,16}>)`
		offset = `[+-]?(?:[01]?[0-9]|2[0-4])(?::[0-9]{1,2}){0,2}`
	)
	parts := regexp.MustCompile(`^` + name + offset + `(` + name + `(?:` + offset + `)?)?(,.+)?$`).FindStringSubmatch(rule)
	if parts == nil {
		return nil, errors.New("it must be a name of three letters or more, then the hours west of UTC")
	}
	if hasSummer, hasDates := parts[1] != "", parts[2] != ""; hasSummer != hasDates {
		return nil, errors.New("daylight saving needs both a name and its dates, as in CET-1CEST,M3.5.0,M10.5.0/3")
	}
	zone, err := time.LoadLocationFromTZData(rule, zoneFileEndingIn(rule))
	if err != nil {
		return nil, err
	}
	// A rule that the time package cannot read is ignored, which leaves the file's nameless zone.
	if abbreviation, _ := time.Unix(0, 0).In(zone).Zone(); abbreviation == "" {
		return nil, errors.New("a time or a date in it is malformed")
	}
	return zone, nil
}

// zoneFileEndingIn is the smallest file that tzfile(5) allows, with the rule as its footer.
func zoneFileEndingIn(rule string) []byte {
	const (
		zero, one    = "\x00\x00\x00\x00", "\x00\x00\x00\x01"
		reserved     = zero + zero + zero + "\x00\x00\x00"
		counts       = zero + zero + zero + zero + one + one // Only one type, and one byte of names.
		namelessType = zero + "\x00\x00" + "\x00"
		block        = "TZif2" + reserved + counts + namelessType
	)
	// The block comes once for readers of 32-bit times, and once for the rest.
	return []byte(block + block + "\n" + rule + "\n")
}

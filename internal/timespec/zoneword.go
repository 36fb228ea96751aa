package timespec

import (
	"fmt"
	"strings"
	"time"
	"unicode"
)

// parseZoneWord reads the zone that ends a phrase. A word that is nothing else
// ends up here, so it also explains unknown words.
func parseZoneWord(word string) (*time.Location, error) {
	upper := strings.ToUpper(word)
	switch upper {
	case "Z", "UTC", "GMT":
		return time.UTC, nil
	// Most of these name several zones, and people say EST for New York in summer too.
	case "ET", "EST", "EDT", "CT", "CST", "CDT", "MT", "MST", "MDT", "PT", "PST", "PDT",
		"AST", "ADT", "AKST", "AKDT", "HST", "NST", "NDT", "BRT", "ART",
		"BST", "IST", "WET", "WEST", "CET", "CEST", "EET", "EEST", "MSK", "WAT", "CAT", "EAT", "SAST",
		"GST", "PKT", "ICT", "WIB", "SGT", "HKT", "JST", "KST",
		"AWST", "ACST", "ACDT", "AEST", "AEDT", "NZST", "NZDT":
		return nil, fmt.Errorf("zone abbreviations such as %s are ambiguous: give an offset, or a name like America/Chicago", quoted(word))
	}
	letters, rest := cutWhile(upper, unicode.IsLetter)
	signed := strings.HasPrefix(rest, "+") || strings.HasPrefix(rest, "-")
	switch {
	case signed && letters == "":
		return parseOffset(word)
	case signed && (letters == "UTC" || letters == "GMT"):
		return nil, fmt.Errorf("%s is ambiguous, as POSIX reverses its sign: give the offset alone", quoted(word))
	case letters != "" && strings.HasPrefix(rest, "/"):
		return loadTypedZone(word)
	}
	return nil, fmt.Errorf("unknown word %s", quoted(word))
}

// parseOffset reads +02:00, +0200 or +02.
func parseOffset(word string) (*time.Location, error) {
	hourDigits, minuteDigits, hasColon := strings.Cut(word[1:], ":")
	switch {
	case !hasColon && len(hourDigits) == 4:
		hourDigits, minuteDigits = hourDigits[:2], hourDigits[2:]
	case !hasColon:
		minuteDigits = "00"
	}
	hours, hoursOK := smallNumber(hourDigits, 2, 2)
	minutes, minutesOK := smallNumber(minuteDigits, 2, 2)
	if !hoursOK || !minutesOK || hours > 23 || minutes > 59 {
		return nil, fmt.Errorf("%s is not a zone offset in the form +HH:MM", quoted(word))
	}
	seconds := (hours*60 + minutes) * 60
	if seconds > 14*60*60 {
		return nil, fmt.Errorf("%s is not a zone offset: no zone is more than 14 hours from UTC", quoted(word))
	}
	if word[0] == '-' {
		seconds = -seconds
	}
	return time.FixedZone("", seconds), nil
}

// loadTypedZone loads an IANA name in any letter case.
func loadTypedZone(name string) (*time.Location, error) {
	for _, spelling := range []string{capitalizeZone(name), name} {
		if path, found := findInTZDIR(spelling); found {
			return loadZoneFile(spelling, path)
		}
		if zone, err := time.LoadLocation(spelling); err == nil {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("unknown time zone %s", quoted(name))
}

// capitalizeZone spells a name as the IANA database does. Go offers no list of
// the names to search instead.
func capitalizeZone(name string) string {
	var spelled strings.Builder
	for rest := strings.ToLower(name); rest != ""; {
		var word, separator string
		word, rest = cutWhile(rest, isASCIILower)
		separator, rest = cutWhile(rest, func(r rune) bool { return !isASCIILower(r) })
		spelled.WriteString(capitalizeZoneWord(word) + separator)
	}
	return spelled.String()
}

func capitalizeZoneWord(word string) string {
	for _, irregular := range [...]string{
		"", "au", "es", "of", "ACT", "GMT", "IN", "LHI", "NSW", "UCT", "US", "UTC",
		"BajaNorte", "BajaSur", "ComodRivadavia", "DeNoronha", "DumontDUrville", "EasterIsland", "McMurdo",
	} {
		if strings.EqualFold(word, irregular) {
			return irregular
		}
	}
	return strings.ToUpper(word[:1]) + word[1:]
}

func isASCIILower(r rune) bool { return 'a' <= r && r <= 'z' }

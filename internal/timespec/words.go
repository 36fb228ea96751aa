package timespec

import (
	"strings"
	"time"
	"unicode/utf8"
)

// splitPhrase gives the day, the clock and the zone a word each: it takes
// "2031-01-02T15:00Z" apart, puts "3:30 PM" together, and drops the comma of "Thu, 31 Jul".
func splitPhrase(text string) []string {
	var words []string
	for word := range strings.FieldsSeq(text) {
		if len(word) > 1 {
			word = strings.TrimSuffix(word, ",")
		}
		last := len(words) - 1
		if _, found := meridiem(word); found && last >= 0 && endsWithDigit(words[last]) && startsWithDigit(words[last]) && !looksLikeDate(words[last]) {
			words[last] += word
			continue
		}
		if t := strings.IndexAny(word, "Tt"); t > 0 && looksLikeDate(word[:t]) && startsWithDigit(word[t+1:]) {
			words, word = append(words, word[:t]), word[t+1:]
		}
		if z := strings.IndexAny(word, "Zz+-"); z > 0 && startsWithDigit(word) && endsClock(word[:z], word[z]) {
			words, word = append(words, word[:z]), word[z:]
		}
		words = append(words, word)
	}
	return words
}

// endsClock reports whether the text before a zone's first character is a clock time.
// Four digits and a minus are the start of a date.
func endsClock(before string, next byte) bool {
	return strings.ContainsAny(before, ":mM") || isCompactClock(before) && next != '-'
}

func endsWithDigit(word string) bool { return word != "" && isDigit(rune(word[len(word)-1])) }

// holdsClockRange spots "9:00-10:00" and the like, whose end could pass for a zone's offset.
func holdsClockRange(text string) bool {
	dash := strings.LastIndexAny(text, "-\u2013\u2014")
	if dash < 0 {
		return false
	}
	_, size := utf8.DecodeRuneInString(text[dash:])
	before, after := splitPhrase(text[:dash]), splitPhrase(text[dash+size:])
	if len(before) == 0 || len(after) == 0 {
		return false
	}
	start, end := strings.ToLower(before[len(before)-1]), strings.ToLower(after[0])
	startClock, startErr := parseClock(start)
	endClock, endErr := parseClock(end)
	_, notOffset := parseOffset("-" + end)
	switch {
	case startErr != nil || endErr != nil:
		return false
	case isDigits(start): // 0900-1000 and 9-10am, but not the start of a date
		return !isDigits(end) || isCompactClock(start) && isCompactClock(end)
	case notOffset != nil || text[dash] != '-' || text[dash+1] == ' ':
		return true
	case strings.Count(start, ":") == 2 || strings.HasSuffix(strings.ToLower(text[:dash]), "t"+start):
		return false // Programs print an offset after seconds, or in a time that follows a T.
	case text[dash-1] == ' ' || isCompactClock(end): // 9:00 -10:00 and 9:00-1000
		const farthestWest = 12 * time.Hour
		return endClock > farthestWest
	}
	// Of what is left, only the likes of 15:00-05 read as an offset alone.
	return !isDigits(end) || hasLetter(start) || endClock > startClock
}

package timespec

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// A phrase is a time as typed, before the present gives it a meaning.
type phrase struct {
	day      dayName
	clock    time.Duration // since 00:00
	hasClock bool
	zone     *time.Location // nil if none was given
}

func parsePhrase(text string) (phrase, error) {
	var p phrase
	for _, word := range splitPhrase(text) {
		if p.zone != nil {
			return phrase{}, fmt.Errorf("unexpected %q after the zone", word)
		}
		if err := p.add(word); err != nil {
			return phrase{}, err
		}
	}
	if !p.hasClock {
		return phrase{}, errors.New("the time of day is missing")
	}
	return p, nil
}

func (p *phrase) add(word string) (err error) {
	lower := strings.ToLower(word)
	if named, found := dayByWord(lower); found {
		return p.setDay(named)
	}
	switch {
	case isDigits(word):
		return fmt.Errorf("the bare number %q is ambiguous: a time of day needs a colon, am or pm", word)
	case looksLikeDate(word):
		date, err := parseDate(word)
		if err != nil {
			return err
		}
		return p.setDay(dayName{kind: byDate, date: date})
	case startsWithDigit(word) || lower == "noon" || lower == "midnight":
		if p.hasClock {
			return errors.New("the time of day is given twice")
		}
		p.hasClock = true
		p.clock, err = parseClock(lower)
		return err
	}
	p.zone, err = parseZoneWord(word)
	return err
}

func (p *phrase) setDay(named dayName) error {
	switch {
	case p.day.kind == byWeekday && named.kind == byDate && named.date.Weekday() != p.day.weekday:
		return fmt.Errorf("%s is a %s, not a %s", named.date.Format(time.DateOnly), named.date.Weekday(), p.day.weekday)
	case p.day.kind != anyDay && (p.day.kind != byWeekday || named.kind != byDate):
		return errors.New("the day is given twice")
	}
	p.day = named
	return nil
}

// splitPhrase gives the day, the clock and the zone a word each: it takes
// "2031-01-02T15:00Z" apart, and puts "3:30 PM" together.
func splitPhrase(text string) []string {
	var words []string
	for word := range strings.FieldsSeq(text) {
		last := len(words) - 1
		if _, found := meridiem(word); found && last >= 0 && startsWithDigit(words[last]) && !looksLikeDate(words[last]) {
			words[last] += word
			continue
		}
		if t := strings.IndexAny(word, "Tt"); t > 0 && looksLikeDate(word[:t]) && startsWithDigit(word[t+1:]) {
			words, word = append(words, word[:t]), word[t+1:]
		}
		if z := strings.IndexAny(word, "Zz+-"); z > 0 && startsWithDigit(word) && strings.ContainsAny(word[:z], ":mM") {
			words, word = append(words, word[:z]), word[z:]
		}
		words = append(words, word)
	}
	return words
}

func startsWithDigit(word string) bool {
	return word != "" && isDigit(rune(word[0]))
}

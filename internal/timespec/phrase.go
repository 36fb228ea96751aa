package timespec

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// A phrase is a time as typed, before the present gives it a meaning.
type phrase struct {
	day dayName
	// weekday is one that came before a date, and must be that date's. Its kind is anyDay if none did.
	weekday dayName
	clock   time.Duration // since 00:00
	// clockWord is the clock as typed, or "".
	clockWord string
	// zoneWord is the zone as typed, or "". With a nil zone, it can only be the local zone's abbreviation.
	zoneWord string
	zone     *time.Location
	// increment is what followed a "+", or nil.
	increment *length
}

func parsePhrase(text string) (phrase, error) {
	text, increment, err := cutIncrement(text)
	if err != nil {
		return phrase{}, err
	}
	if holdsClockRange(text) {
		return phrase{}, errors.New("it looks like a range of times: give only the start, and write a zone's offset as -0500")
	}
	p := phrase{increment: increment}
	for words := splitPhrase(text); len(words) > 0; {
		used, err := p.add(words)
		if err != nil {
			return phrase{}, err
		}
		words = words[used:]
	}
	return p, p.checkClock()
}

// cutIncrement splits off the "+ 3 days" of "4pm + 3 days". A sign can also start a zone's offset, or be part of a date.
func cutIncrement(text string) (before string, increment *length, err error) {
	sign := strings.LastIndexAny(text, "+-")
	if sign <= 0 || !hasLetter(text[sign:]) {
		return text, nil, nil
	}
	parsed, notLength := parseLength(text[sign+1:])
	_, notOffset := parseOffset(firstWord(text[sign:]))
	switch {
	case notLength == nil && text[sign] == '+':
		return text[:sign], &parsed, nil
	case notLength == nil:
		return "", nil, errors.New("a duration can be added to a time, but not taken from it")
	case text[sign] == '+' && notOffset != nil:
		return "", nil, notLength
	}
	return text, nil, nil
}

// add takes in what the words begin with, and says how many of them that used.
func (p *phrase) add(words []string) (used int, err error) {
	word, following := words[0], ""
	if len(words) > 1 {
		following = words[1]
	}
	if year, ok := smallNumber(word, 4, 4); ok && p.day.kind == byDate && !p.day.date.hasYear {
		p.day.date.year, p.day.date.hasYear = year, true
		return 1, nil
	}
	if p.zoneWord != "" {
		return 0, fmt.Errorf("unexpected %s after the zone %s", quoted(word), quoted(p.zoneWord))
	}
	if date, found := namedDate(word, following); found {
		return 2, p.setDay(dayName{kind: byDate, date: date})
	}
	switch {
	case strings.EqualFold(word, "at") && following != "":
		return 2, p.setClock(following)
	case strings.EqualFold(word, "next"):
		named, _ := dayByWord(following)
		if named.kind != byWeekday {
			return 0, errors.New(`only a weekday can follow "next"`)
		}
		return 2, p.setDay(dayName{kind: byNextWeekday, weekday: named.weekday})
	}
	return 1, p.addWord(word)
}

func (p *phrase) addWord(word string) error {
	if named, found := dayByWord(word); found {
		return p.setDay(named)
	}
	if month, found := monthByWord(word); found {
		return fmt.Errorf("%s needs the day of the month beside it", month)
	}
	switch {
	case looksLikeDate(word):
		date, err := parseDate(word)
		if err != nil {
			return err
		}
		return p.setDay(dayName{kind: byDate, date: date})
	case startsWithDigit(word) || strings.EqualFold(word, "noon") || strings.EqualFold(word, "midnight"):
		return p.setClock(word)
	}
	return p.setZone(word)
}

func (p *phrase) setDay(named dayName) error {
	switch {
	case p.day.kind == byWeekday && named.kind == byDate:
		p.weekday = p.day
	case p.day.kind != anyDay:
		return errors.New("the day is given twice")
	}
	p.day = named
	return nil
}

func (p *phrase) setClock(word string) (err error) {
	switch {
	case isDigits(word) && !isCompactClock(word):
		return fmt.Errorf("the bare number %s is ambiguous: a time of day needs a colon, am or pm, or four digits", quoted(word))
	case p.clockWord != "":
		return errors.New("the time of day is given twice")
	}
	p.clockWord = word
	p.clock, err = parseClock(strings.ToLower(word))
	return err
}

func (p *phrase) setZone(word string) (err error) {
	p.zoneWord = word
	p.zone, err = parseZoneWord(word)
	// Where date(1) prints it, any word may be the local zone's abbreviation, which resolve checks.
	if _, rest := cutWhile(word, unicode.IsLetter); rest == "" && p.clockWord != "" && p.day.kind == byDate {
		return nil
	}
	return err
}

// checkClock refuses a phrase that lacks a clock time, or whose clock time could be a year.
func (p *phrase) checkClock() error {
	switch {
	case p.clockWord == "" && p.day.date.hasYear:
		return fmt.Errorf("the time of day is missing after the date %04d-%02d-%02d", p.day.date.year, p.day.date.month, p.day.date.day)
	case p.clockWord == "":
		return errors.New("the time of day is missing")
	}
	number, err := strconv.Atoi(p.clockWord)
	if err == nil && number/100 == 20 && p.day.kind == byDate && !p.day.date.hasYear {
		return fmt.Errorf("%d could be a year or a time of day: put a year after the day, or write 20:%02d", number, number%100)
	}
	return nil
}

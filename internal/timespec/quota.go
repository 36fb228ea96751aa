package timespec

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// MaxCount is the largest count of a quota, and so the largest cost: 10^12, where an int can hold that.
const MaxCount = min(1_000_000_000_000, math.MaxInt)

// Quota is a number of starts in a length of time.
type Quota struct {
	Count int           `json:"count"`
	Per   time.Duration `json:"per_ns"`
}

// ParseQuota reads a count, then "/" or "per", then a duration or a lone unit:
// "10/60s", "10/min", "10 per 5 minutes". Both parts are above zero.
func ParseQuota(text string) (Quota, error) {
	text = tidySpaces(text)
	if text == "" {
		return Quota{}, errors.New("the quota is empty")
	}
	count, rest, err := cutCount(text)
	if err != nil {
		return Quota{}, err
	}
	period, found := strings.CutPrefix(rest, "/")
	if !found {
		period, found = cutPrefixFold(rest, "per")
	}
	if !found && rest != "" {
		return Quota{}, fmt.Errorf(`expected "/" or "per" and a period at %q`, firstWord(rest))
	}
	per, err := parseQuotaPeriod(strings.TrimSpace(period))
	if err != nil {
		return Quota{}, err
	}
	return Quota{Count: count, Per: per}, nil
}

// String writes the quota in a form that ParseQuota reads back: "10/1m".
func (q Quota) String() string {
	return strconv.Itoa(q.Count) + "/" + FormatDuration(q.Per)
}

func cutCount(text string) (count int, rest string, err error) {
	digits, rest := cutWhile(text, isDigit)
	switch {
	case strings.HasPrefix(text, "-"):
		return 0, "", errors.New("the count cannot be negative")
	case strings.HasPrefix(rest, ","):
		return 0, "", errors.New("a comma is ambiguous: write the count in digits only")
	case strings.HasPrefix(rest, "."):
		return 0, "", errors.New("the count must be a whole number: use a longer period")
	case digits == "":
		return 0, "", errors.New("a count must come first")
	}
	count, err = strconv.Atoi(digits)
	switch {
	case err != nil || count > MaxCount:
		return 0, "", errors.New("the count is over 1,000,000,000,000")
	case count == 0:
		return 0, "", errors.New("a count of zero would allow nothing")
	}
	return count, strings.TrimSpace(rest), nil
}

func parseQuotaPeriod(text string) (time.Duration, error) {
	if text == "" {
		return 0, errors.New("the period is missing")
	}
	if unitName, rest := cutWhile(text, unicode.IsLetter); rest == "" {
		return unitLength(unitName)
	}
	per, err := ParseDuration(text)
	if err == nil && per == 0 {
		return 0, errors.New("a period of zero would limit nothing")
	}
	return per, err
}

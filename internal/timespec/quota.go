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
// "10/60s", "10/min", "10 per 5 minutes", "10r/s". Both parts are above zero.
func ParseQuota(text string) (Quota, error) {
	number, per, err := splitQuota(text)
	if err != nil {
		return Quota{}, err
	}
	if !isDigits(number) {
		return Quota{}, errors.New("the count must be a whole number: use a longer period")
	}
	return wholeQuota(number, per)
}

// ParseRate is ParseQuota for a pace, whose count may have a fraction. The result
// is the same pace exactly, with a whole count: "0.5/s" gives 1/2s.
func ParseRate(text string) (Quota, error) {
	number, per, err := splitQuota(text)
	if err != nil {
		return Quota{}, err
	}
	whole, fraction, _ := strings.Cut(number, ".")
	if len(fraction) == 3 && len(whole) <= 3 && strings.Trim(whole, "0") != "" {
		return Quota{}, fmt.Errorf("%s is ambiguous, as a point can separate thousands: write %s%s or %[1]s0", number, whole, fraction)
	}
	fraction = strings.TrimRight(fraction, "0")
	if fraction == "" {
		return wholeQuota("0"+whole, per)
	}
	const mostDigits = 12
	if len(strings.TrimLeft(whole, "0")+fraction) > mostDigits {
		return Quota{}, errors.New("a count with a fraction can have at most 12 digits: write a whole count and a longer period, such as 1/3s")
	}
	quota, err := wholeQuota(whole+fraction, per)
	if err != nil {
		return Quota{}, err
	}
	periods := int(math.Pow10(len(fraction)))
	common := greatestCommonDivisor(quota.Count, periods)
	if time.Duration(periods/common) > MaxDuration/per {
		return Quota{}, errors.New("a whole count would need a period of over 10 years: write fewer decimals")
	}
	return Quota{Count: quota.Count / common, Per: per * time.Duration(periods/common)}, nil
}

func greatestCommonDivisor(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// String writes the quota in a form that ParseQuota reads back: "10/1m".
func (q Quota) String() string {
	return strconv.Itoa(q.Count) + "/" + FormatDuration(q.Per)
}

// splitQuota gives a quota's count as it was written, and its period.
func splitQuota(text string) (number string, per time.Duration, err error) {
	text = tidySpaces(text)
	number, rest := cutWhile(text, isDigitOrPoint)
	switch {
	case text == "":
		return "", 0, errors.New("the quota is empty")
	case strings.HasPrefix(text, "-"):
		return "", 0, errors.New("the count cannot be negative")
	case strings.HasPrefix(rest, ","):
		return "", 0, errors.New("a comma is ambiguous: write the count with no separators")
	case number == "":
		return "", 0, errors.New("a count must come first")
	case !isDigits(strings.Replace(number, ".", "", 1)):
		return "", 0, fmt.Errorf("%s is not a number", quoted(number))
	}
	rest = skipRequestWord(strings.TrimSpace(rest))
	period, found := strings.CutPrefix(rest, "/")
	if !found {
		period, found = cutPrefixFold(rest, "per")
	}
	if !found && rest != "" {
		return "", 0, fmt.Errorf(`expected "/" or "per" and a period at %s`, quoted(firstWord(rest)))
	}
	per, err = parseQuotaPeriod(strings.TrimSpace(period))
	return number, per, err
}

// skipRequestWord drops the "r" of "10r/s" and its longer forms. Any other word stays, since in "10k/s" it would matter.
func skipRequestWord(text string) string {
	word, rest := cutWhile(text, unicode.IsLetter)
	switch strings.ToLower(word) {
	case "r", "req", "reqs", "request", "requests":
		return strings.TrimSpace(rest)
	}
	return text
}

func wholeQuota(digits string, per time.Duration) (Quota, error) {
	count, err := strconv.Atoi(digits)
	switch {
	case err != nil || count > MaxCount:
		return Quota{}, errors.New("the count is over 1,000,000,000,000")
	case count == 0:
		return Quota{}, errors.New("a count of zero would allow nothing")
	}
	return Quota{Count: count, Per: per}, nil
}

func parseQuotaPeriod(text string) (time.Duration, error) {
	if text == "" {
		return 0, errors.New("the period is missing")
	}
	if unitName, rest := cutWhile(text, unicode.IsLetter); rest == "" {
		return unitLength(unitName)
	}
	per, err := parseLength(text)
	if err == nil && per.total == 0 {
		return 0, errors.New("a period of zero would limit nothing")
	}
	return per.total, err
}

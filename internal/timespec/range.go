package timespec

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

const rangeDots = ".."

// IsRange reports whether text is written as a range, which tells "0..0" from "0".
func IsRange(text string) bool { return strings.Contains(text, rangeDots) }

// ParseRange reads the bounds of a delay that doubles: "1m..1h". For a lone duration, last is 0.
func ParseRange(text string) (first, last time.Duration, err error) {
	firstText, lastText, isRange := strings.Cut(text, rangeDots)
	if !isRange {
		first, err = ParseDuration(text)
		return first, 0, err
	}
	if strings.HasPrefix(lastText, ".") || IsRange(lastText) {
		return 0, 0, errors.New("a range is two durations with two dots between them")
	}
	if first, err = ParseDuration(firstText); err != nil {
		return 0, 0, fmt.Errorf("before the dots: %w", err)
	}
	if last, err = ParseDuration(lastText); err != nil {
		return 0, 0, fmt.Errorf("after the dots: %w", err)
	}
	switch {
	case first == 0 && last > 0:
		return 0, 0, errors.New("a range that starts at zero would never grow")
	case first > 0 && hasLetter(firstText) != hasLetter(lastText):
		// In 1..5m the 1 could be seconds, as a bare number is, or minutes.
		return 0, 0, errors.New("a unit on one side of the dots is ambiguous: give each number its unit")
	case first > last:
		return 0, 0, fmt.Errorf("%s is longer than %s: the shorter duration comes first", FormatDuration(first), FormatDuration(last))
	}
	return first, last, nil
}

package settings

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"guard/internal/queue"
	"guard/internal/rules"
	"guard/internal/state/backend"
	"guard/internal/text"
	"guard/internal/timespec"
)

const maxKeyLength = 1024

// Kind is one way of spelling a value.
type Kind[T any] struct {
	Placeholder, Example string
	Parse                func(string) (T, error)
}

func isWord(text, word string) bool { return strings.EqualFold(strings.TrimSpace(text), word) }

func nonEmpty[T ~string](text string) (T, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("it is empty (an unset variable?)")
	}
	return T(text), nil
}

func verbatim[T ~string](text string) (T, error) { return T(text), nil }

// ParseKey reads a key.
func ParseKey(text string) (string, error) {
	key := strings.TrimSpace(text)
	switch {
	case len(key) > maxKeyLength:
		return "", fmt.Errorf("it is %d bytes long, and the limit is %d", len(key), maxKeyLength)
	case !utf8.ValidString(key):
		return "", errors.New("it is not valid UTF-8")
	}
	return nonEmpty[string](key)
}

func path(placeholder, example string) Kind[string] {
	return Kind[string]{placeholder, example, func(text string) (string, error) {
		if _, err := nonEmpty[string](text); err != nil {
			return "", err
		}
		return backend.AbsolutePath(strings.TrimSpace(text))
	}}
}

// Duration is a span of at least that length.
func Duration(least time.Duration) Kind[time.Duration] {
	return Kind[time.Duration]{"DUR", "90s", func(text string) (time.Duration, error) {
		span, err := timespec.ParseDuration(text)
		switch {
		case err != nil || span >= least:
			return span, err
		case least == time.Nanosecond:
			return 0, errors.New("it must be more than zero")
		}
		return 0, fmt.Errorf("it must be at least %s", timespec.FormatDuration(least))
	}}
}

// Count is a whole number within those bounds.
func Count(least, most int) Kind[int] {
	return Kind[int]{"N", "3", func(text string) (int, error) {
		count, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || count < least || count > most {
			return 0, fmt.Errorf("it must be a whole number from %d to %d", least, most)
		}
		return count, nil
	}}
}

// orWord lets one word stand for a value of the kind.
func orWord[T any](k Kind[T], word string, meaning T) Kind[T] {
	return Kind[T]{k.Placeholder + "|" + word, k.Example + " (or " + word + ")", func(text string) (T, error) {
		if isWord(text, word) {
			return meaning, nil
		}
		return k.Parse(text)
	}}
}

// Choice is one of some words.
func Choice(choices ...string) Kind[string] {
	return Kind[string]{strings.Join(choices, "|"), choices[0], func(text string) (string, error) {
		if i := slices.IndexFunc(choices, func(choice string) bool { return isWord(text, choice) }); i >= 0 {
			return choices[i], nil
		}
		return "", errors.New("it must be one of " + strings.Join(choices, ", "))
	}}
}

func parsePeriod(text string) (timespec.Period, error) {
	return timespec.ParsePeriod(text, timespec.ZoneName())
}

func parseTime(text string) (time.Time, error) {
	return timespec.ParseTime(text, time.Now(), timespec.ZoneName())
}

func parseLimit(text string) (timespec.Quota, error) {
	limit, err := timespec.ParseQuota(text)
	if err == nil && limit.Count > rules.MaxLimit {
		err = fmt.Errorf("an exact window holds at most %d starts, so use --rate with --burst", rules.MaxLimit)
	}
	return limit, err
}

// errSecretValue is NAME=value where only a name belongs. The value is not repeated.
var errSecretValue = errors.New("give only the name, and export the variable")

func lookUpVariable(name string) (text.Raw, error) {
	name = strings.TrimSpace(name)
	value, isSet := os.LookupEnv(name)
	switch {
	case strings.Contains(name, "="):
		return "", errSecretValue
	case name == queue.SecretVariable:
		return "", errors.New("the secret is never passed to jobs")
	case !isSet:
		return "", errors.New("no such variable is exported")
	}
	return text.Raw(name + "=" + value), nil
}

// BadValue words every complaint about a value in the same way.
func BadValue(name, text string, cause error, example string) error {
	const maxShown = 60
	// Any URL is cut short, as a mistyped one may have lost the "@" after its password.
	if scheme, _, isURL := strings.Cut(text, "://"); isURL {
		text = scheme + "://..."
	}
	if errors.Is(cause, errSecretValue) {
		text = text[:strings.Index(text, "=")+1] + "..."
	}
	if len(text) > maxShown {
		text = strings.ToValidUTF8(text[:maxShown], "") + "..."
	}
	return fmt.Errorf("%s %q: %w; example: %s %s", name, text, cause, name, example)
}

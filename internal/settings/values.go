package settings

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"guard/internal/guard"
	"guard/internal/ping"
	"guard/internal/queue"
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
		if len(text) > unix.PathMax {
			return "", fmt.Errorf("it is %d bytes long, and the limit is %d", len(text), unix.PathMax)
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

func orForever(k Kind[time.Duration]) Kind[time.Duration] {
	forever := orWord(k, "forever", guard.Forever)
	forever.Parse = func(text string) (time.Duration, error) {
		if timespec.IsForever(text) {
			return guard.Forever, nil
		}
		return k.Parse(text)
	}
	return forever
}

// growing is a span that doubles. It has a most only if it was written as a range.
type growing struct {
	first time.Duration
	most  *time.Duration
}

func spanRange(example string) Kind[growing] {
	return Kind[growing]{"DUR[..DUR]", example, func(text string) (growing, error) {
		first, most, err := timespec.ParseRange(text)
		if timespec.IsRange(text) {
			return growing{first, &most}, err
		}
		return growing{first: first}, err
	}}
}

// statuses reads "24", "1,3" and "1-3".
func statuses(withTimeout bool) Kind[[]int] {
	status := Count(0, 255)
	return Kind[[]int]{"CODES", "1,3-5", func(text string) (codes []int, err error) {
		for part := range strings.SplitSeq(text, ",") {
			if withTimeout && isWord(part, "timeout") {
				codes = append(codes, guard.RetryOnTimeout)
				continue
			}
			from, to, isRange := strings.Cut(part, "-")
			if !isRange {
				to = from
			}
			first, firstErr := status.Parse(from)
			last, lastErr := status.Parse(to)
			if firstErr != nil || lastErr != nil || first > last {
				return nil, errors.New("it must be statuses from 0 to 255, or ranges of them, with commas between")
			}
			for code := first; code <= last; code++ {
				codes = append(codes, code)
			}
		}
		return codes, nil
	}}
}

// parseSignal takes what kill(1) does: TERM, sigterm or 15.
func parseSignal(text string) (syscall.Signal, error) {
	name := strings.ToUpper(strings.TrimSpace(text))
	signal := unix.SignalNum("SIG" + strings.TrimPrefix(name, "SIG"))
	if number, err := strconv.Atoi(name); err == nil && unix.SignalName(syscall.Signal(number)) != "" {
		signal = syscall.Signal(number)
	}
	if signal == 0 {
		return 0, errors.New("there is no such signal")
	}
	return signal, nil
}

// parsePing never quotes the URL, which is a secret.
func parsePing(text string) (string, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nonEmpty[string](text)
	}
	return text, ping.Check(text)
}

func parseSwitch(text string) (bool, error) {
	on, err := strconv.ParseBool(strings.TrimSpace(text))
	if err != nil {
		return false, errors.New("it must be true or false")
	}
	return on, nil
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

const maxReasonLength = 500

// Reason is the kind of --reason.
func Reason() Kind[string] {
	return Kind[string]{"TEXT", "deploy", func(text string) (string, error) {
		if len(text) > maxReasonLength || !utf8.ValidString(text) {
			return "", fmt.Errorf("it must be valid UTF-8, of at most %d bytes", maxReasonLength)
		}
		return strings.TrimSpace(text), nil
	}}
}

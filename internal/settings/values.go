package settings

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"guard/internal/guard"
	"guard/internal/proc"
	"guard/internal/queue"
	"guard/internal/rules"
	"guard/internal/secret"
	"guard/internal/state/backend"
	"guard/internal/text"
	"guard/internal/timespec"
)

const maxKeyLength = 1024

// Kind is one way of spelling a value.
type Kind[T any] struct {
	// Placeholder and Example are only shown.
	Placeholder, Example string
	Form                 Form
	Parse                func(string) (T, error)
}

// Form is what guard must know of a value apart from parsing it.
type Form int

const (
	// Word is a keyword or a whole number, which a settings file may write bare.
	Word Form = iota
	// Timing is a span, a time or a quota. It may be a bare fraction in a file, and may have spaces.
	Timing
	// Text is kept as it is written, so a file must quote it: TOML would read +30 as 30.
	Text
	// Path is text that, in a file, must not depend on the caller's directory.
	Path
	// Secret is a URL that is never shown, or "file:" and the path of one.
	Secret
	// Variable is NAME=VALUE, of which only the name is shown.
	Variable
)

func newKind[T any](form Form, placeholder, example string, parse func(string) (T, error)) Kind[T] {
	return Kind[T]{Placeholder: placeholder, Example: example, Form: form, Parse: parse}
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
	return newKind(Path, placeholder, example, parsePath[string])
}

func parsePath[T ~string](text string) (T, error) {
	if _, err := nonEmpty[string](text); err != nil {
		return "", err
	}
	if strings.TrimSpace(text) == "-" {
		return "", errors.New("it names no stream here: write /dev/stdin or /dev/stdout, or ./- for a file")
	}
	if len(text) > unix.PathMax {
		return "", fmt.Errorf("it is %d bytes long, and the limit is %d", len(text), unix.PathMax)
	}
	absolute, err := backend.AbsolutePath(strings.TrimSpace(text))
	return T(absolute), err
}

// Duration is a span of at least that length.
func Duration(least time.Duration) Kind[time.Duration] {
	return newKind(Timing, "DUR", "90s", func(text string) (time.Duration, error) {
		span, err := timespec.ParseDuration(text)
		switch {
		case err != nil || span >= least:
			return span, err
		case least == time.Nanosecond:
			return 0, errors.New("it must be more than zero")
		}
		return 0, fmt.Errorf("it must be at least %s", timespec.FormatDuration(least))
	})
}

// Count is a whole number within those bounds.
func Count(least, most int) Kind[int] {
	return newKind(Word, "N", "3", func(text string) (int, error) {
		count, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || count < least || count > most {
			return 0, fmt.Errorf("it must be a whole number from %d to %d", least, most)
		}
		return count, nil
	})
}

// orWord lets one word stand for a value of the kind.
func orWord[T any](k Kind[T], word string, meaning T) Kind[T] {
	return newKind(k.Form, k.Placeholder+"|"+word, k.Example+" (or "+word+")", func(text string) (T, error) {
		if isWord(text, word) {
			return meaning, nil
		}
		return k.Parse(text)
	})
}

// Choice is one of some words.
func Choice(choices ...string) Kind[string] {
	return newKind(Word, strings.Join(choices, "|"), choices[0], func(text string) (string, error) {
		if i := slices.IndexFunc(choices, func(choice string) bool { return isWord(text, choice) }); i >= 0 {
			return choices[i], nil
		}
		return "", errors.New("it must be one of " + strings.Join(choices, ", "))
	})
}

func parsePeriod(text string) (timespec.Period, error) {
	return timespec.ParsePeriod(text, timespec.ZoneName())
}

func parseTime(text string) (time.Time, error) {
	return timespec.ParseTime(text, time.Now(), timespec.ZoneName())
}

// Past is a duration before now, or a time that has passed.
func Past() Kind[timespec.Past] {
	return newKind(Timing, "T", "12h (or 02:00, or 'yesterday 22:00')", func(text string) (timespec.Past, error) {
		return timespec.ParsePast(text, time.Now(), timespec.ZoneName())
	})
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
	return newKind(Timing, "DUR[..DUR]", example, func(text string) (growing, error) {
		first, most, err := timespec.ParseRange(text)
		if timespec.IsRange(text) {
			return growing{first, &most}, err
		}
		return growing{first: first}, err
	})
}

// statuses reads "24", "1,3" and "1-3".
func statuses(withTimeout bool) Kind[[]int] {
	status := Count(0, 255)
	return newKind(Word, "CODES", "1,3-5", func(text string) (codes []int, err error) {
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
	})
}

// parseSkips reads "period,paused,3-5".
func parseSkips(text string) (skips guard.Skips, err error) {
	reasons := []rules.Reason{rules.Period, rules.Cooldown, rules.Limit, rules.Rate, rules.Busy, rules.Paused}
	for part := range strings.SplitSeq(text, ",") {
		if i := slices.IndexFunc(reasons, func(reason rules.Reason) bool { return isWord(part, string(reason)) }); i >= 0 {
			skips.Reasons = append(skips.Reasons, reasons[i])
		} else if codes, err := statuses(false).Parse(part); err == nil && codes[0] > 0 {
			skips.Statuses = append(skips.Statuses, codes...)
		} else {
			return skips, errors.New("it must list period, cooldown, limit, rate, busy, paused or statuses from 1 to 255, with commas between")
		}
	}
	return skips, nil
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

// secretURL never quotes a URL. It does not read the file of "file:PATH", which is for whoever uses the URL.
func secretURL(example string, check func(string) error) Kind[string] {
	return newKind(Secret, "URL", example, func(text string) (string, error) {
		url, err := nonEmpty[string](strings.TrimSpace(text))
		if file, isFile := strings.CutPrefix(url, secret.Prefix); isFile {
			file, err = parsePath[string](file)
			return secret.Prefix + file, err
		} else if err == nil && check != nil {
			err = check(url)
		}
		return url, err
	})
}

func parseShell(line string) ([]text.Raw, error) {
	words, ok := proc.Words(strings.TrimSpace(line))
	if !ok {
		return nil, errors.New("it must be a program and its options, in plain words")
	}
	return text.Convert[text.Raw](words), nil
}

func parseSwitch(text string) (bool, error) {
	on, err := strconv.ParseBool(strings.TrimSpace(text))
	if err != nil {
		return false, errors.New("it must be true or false")
	}
	return on, nil
}

// parseVariable takes NAME=VALUE, or NAME alone.
func parseVariable(entry string) (string, error) {
	name, value, hasValue := strings.Cut(entry, "=")
	name = strings.TrimSpace(name)
	switch {
	case !secret.IsName(name):
		return "", errors.New("it must start with the name of a variable")
	case name == queue.SecretVariable:
		return "", errors.New("the secret is never passed to jobs")
	case hasValue && len(guard.Without([]string{name})) == 0:
		return "", errors.New("guard sets that variable itself")
	case hasValue:
		return name + "=" + value, nil
	}
	return name, nil
}

const maxReasonLength = 500

// Reason is the kind of --reason.
func Reason() Kind[string] {
	return newKind(Text, "TEXT", "deploy", func(text string) (string, error) {
		if len(text) > maxReasonLength || !utf8.ValidString(text) {
			return "", fmt.Errorf("it must be valid UTF-8, of at most %d bytes", maxReasonLength)
		}
		return strings.TrimSpace(text), nil
	})
}

package cmd

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/pflag"

	"guard/internal/timespec"
)

const maxKeyLength = 1024

// groupAnnotation names the heading under which help lists a flag.
const groupAnnotation = "group"

type flagGroup struct {
	set   *pflag.FlagSet
	title string
}

// kind is one way of spelling a value.
type kind[T any] struct {
	placeholder, example string
	parse                func(string) (T, error)
}

// value adapts a kind to pflag.
type value struct {
	set                  *pflag.FlagSet
	shorthand            string
	placeholder, example string
	assign               func(string) error
	accepts              func(string) bool
	// given is the latest text that was assigned.
	given string
}

func (v *value) String() string { return "" }

func (v *value) Type() string { return v.placeholder }

func (v *value) Set(text string) error {
	// With an unset variable after it, a flag swallows the next word.
	isJoined := func(word string) bool { return strings.HasPrefix(word, "-") && strings.HasSuffix(word, "="+text) }
	if v.looksLikeFlag(text) && slices.Contains(os.Args, text) && !slices.ContainsFunc(os.Args, isJoined) {
		return errors.New("its value is missing (an unset variable?)")
	}
	// Otherwise "-key a" would be the key "ey".
	if long := v.shorthand + text; v.shorthand != "" && v.set.Lookup(long) != nil && slices.Contains(os.Args, "-"+long) {
		return fmt.Errorf("-%s needs two dashes", long)
	}
	v.given = text
	return v.assign(text)
}

func (v *value) looksLikeFlag(word string) bool {
	if long, ok := strings.CutPrefix(word, "--"); ok {
		name, _, _ := strings.Cut(long, "=")
		return long == "" || v.set.Lookup(name) != nil
	}
	return len(word) == 2 && word[0] == '-' && v.set.ShorthandLookup(word[1:]) != nil
}

// option declares a flag. Its name may be followed by a comma and a shorthand.
func option[T any](g flagGroup, name string, target *T, k kind[T], usage string) {
	each(g, name, k, usage, func(parsed T) { *target = parsed })
}

// repeatable declares a flag whose values add up.
func repeatable[T any](g flagGroup, name string, target *[]T, k kind[T], usage string) {
	each(g, name, k, usage, func(parsed T) { *target = append(*target, parsed) })
}

func each[T any](g flagGroup, name string, k kind[T], usage string, take func(T)) {
	name, shorthand, _ := strings.Cut(name, ",")
	assign := func(text string) error {
		parsed, err := k.parse(text)
		if err == nil {
			take(parsed)
		}
		return err
	}
	accepts := func(text string) bool {
		_, err := k.parse(text)
		return err == nil
	}
	g.set.VarP(&value{set: g.set, shorthand: shorthand, placeholder: k.placeholder, example: k.example, assign: assign, accepts: accepts}, name, shorthand, usage)
	_ = g.set.SetAnnotation(name, groupAnnotation, []string{g.title})
}

func toggle(g flagGroup, name string, target *bool, usage string) {
	name, shorthand, _ := strings.Cut(name, ",")
	g.set.BoolVarP(target, name, shorthand, false, usage)
	_ = g.set.SetAnnotation(name, groupAnnotation, []string{g.title})
}

func isWord(text, word string) bool { return strings.EqualFold(strings.TrimSpace(text), word) }

func nonEmpty[T ~string](text string) (T, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("it is empty (an unset variable?)")
	}
	return T(text), nil
}

func verbatim[T ~string](text string) (T, error) { return T(text), nil }

func parseKey(text string) (string, error) {
	key := strings.TrimSpace(text)
	switch {
	case len(key) > maxKeyLength:
		return "", fmt.Errorf("it is %d bytes long, and the limit is %d", len(key), maxKeyLength)
	case !utf8.ValidString(key):
		return "", errors.New("it is not valid UTF-8")
	}
	return nonEmpty[string](key)
}

func pathKind(placeholder, example string) kind[string] {
	return kind[string]{placeholder, example, func(text string) (string, error) {
		if _, err := nonEmpty[string](text); err != nil {
			return "", err
		}
		return absolutePath(strings.TrimSpace(text))
	}}
}

func durationKind(least time.Duration) kind[time.Duration] {
	return kind[time.Duration]{"DUR", "90s", func(text string) (time.Duration, error) {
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

func countKind(least, most int) kind[int] {
	return kind[int]{"N", "3", func(text string) (int, error) {
		count, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || count < least || count > most {
			return 0, fmt.Errorf("it must be a whole number from %d to %d", least, most)
		}
		return count, nil
	}}
}

// orWord lets one word stand for a value of the kind.
func orWord[T any](k kind[T], word string, meaning T) kind[T] {
	return kind[T]{k.placeholder + "|" + word, k.example + " (or " + word + ")", func(text string) (T, error) {
		if isWord(text, word) {
			return meaning, nil
		}
		return k.parse(text)
	}}
}

func choiceKind(choices ...string) kind[string] {
	return kind[string]{strings.Join(choices, "|"), choices[0], func(text string) (string, error) {
		if i := slices.IndexFunc(choices, func(choice string) bool { return isWord(text, choice) }); i >= 0 {
			return choices[i], nil
		}
		return "", errors.New("it must be one of " + strings.Join(choices, ", "))
	}}
}

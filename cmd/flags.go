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

	"github.com/spf13/cobra"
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
	placeholder, example string
	assign               func(string) error
}

func (v *value) String() string { return "" }

func (v *value) Type() string { return v.placeholder }

func (v *value) Set(text string) error {
	// With an unset variable after it, a flag swallows the next word.
	if v.looksLikeFlag(text) && slices.Contains(os.Args, text) {
		return errors.New("its value is missing (an unset variable?)")
	}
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
	g.set.VarP(&value{g.set, k.placeholder, k.example, assign}, name, shorthand, usage)
	_ = g.set.SetAnnotation(name, groupAnnotation, []string{g.title})
}

func toggle(g flagGroup, name string, target *bool, usage string) {
	name, shorthand, _ := strings.Cut(name, ",")
	g.set.BoolVarP(target, name, shorthand, false, usage)
	_ = g.set.SetAnnotation(name, groupAnnotation, []string{g.title})
}

// errSecretValue is NAME=value where only a name belongs. The value is not repeated.
var errSecretValue = errors.New("give only the name, and export the variable")

// badValue words every complaint about a value in the same way.
func badValue(flag, text string, cause error, example string) error {
	const maxShown = 60
	if strings.Contains(text, "://") {
		// A swallowed --redis=URL may hold a password.
		text = text[:strings.Index(text, "://")] + "://..."
	}
	if errors.Is(cause, errSecretValue) {
		text = text[:strings.Index(text, "=")+1] + "..."
	}
	if len(text) > maxShown {
		text = strings.ToValidUTF8(text[:maxShown], "") + "..."
	}
	return fmt.Errorf("%s %q: %w; example: %s %s", flag, text, cause, flag, example)
}

func explainFlagError(command *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if v, ok := invalid.GetFlag().Value.(*value); ok {
			return badValue(flagName(invalid.GetFlag()), invalid.GetValue(), invalid.Unwrap(), v.example)
		}
	}
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		if v, ok := missing.GetFlag().Value.(*value); ok {
			return fmt.Errorf("%[1]s needs a value; example: %[1]s %s", flagName(missing.GetFlag()), v.example)
		}
	}
	// Not pflag's own words, which repeat the rest of the argument, and that may be a password.
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
		err = fmt.Errorf("unknown flag: -%s", unknown.GetSpecifiedName())
	}
	return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
}

func flagName(flag *pflag.Flag) string {
	if flag.Name == scriptFlag {
		return "-c"
	}
	return "--" + flag.Name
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

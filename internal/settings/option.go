package settings

import (
	"strings"

	"guard/internal/guard"
	"guard/internal/text"
)

// Option is one row of the table: a name, a parser that stores what it reads, and a line of help.
type Option struct {
	Name, Short string
	// Group is the heading under which help lists it.
	Group, Help string
	// Placeholder and Example show what it takes. They are empty for a switch.
	Placeholder, Example string
	Form                 Form
	// Switch is where an option that takes no value is stored.
	Switch *bool
	// Set stores a value, and check only tells whether it could.
	Set, check func(string) error
	// setRule, if the option is a rule of one key, stores a value for that key.
	setRule func(*claimDraft, string) error
	// Repeatable is true if values add up.
	Repeatable bool
}

// Accepts reports whether text is a value of the option.
func (o Option) Accepts(text string) bool { return o.check(text) == nil }

func repeatable(option Option) Option {
	option.Repeatable = true
	return option
}

// Value declares an option whose last value counts. Its name may be followed by a comma and a letter.
func Value[T any](name string, target *T, kind Kind[T], help string) Option {
	return newOption(name, kind, help, func(parsed T) { *target = parsed })
}

// List declares an option whose values add up.
func List[T any](name string, target *[]T, kind Kind[T], help string) Option {
	return repeatable(newOption(name, kind, help, func(parsed T) { *target = append(*target, parsed) }))
}

// hook declares a flag whose command strings all run. An empty one only turns off those of the settings.
func hook(name string, target *guard.Hooks, help string) Option {
	return repeatable(newOption(name, newKind(Text, "STRING", "'logger backup'", verbatim[text.Raw]), help, func(script text.Raw) {
		if script != "" {
			*target = append(*target, script)
		}
	}))
}

// Switch declares an option that takes no value.
func Switch(name string, target *bool, help string) Option {
	option := Value(name, target, Kind[bool]{Parse: parseSwitch}, help)
	option.Switch = target
	return option
}

func newOption[T any](name string, kind Kind[T], help string, store func(T)) Option {
	name, short, _ := strings.Cut(name, ",")
	return Option{
		Name: name, Short: short, Help: help, Placeholder: kind.Placeholder, Example: kind.Example, Form: kind.Form,
		Set: func(text string) error {
			parsed, err := kind.Parse(text)
			if err == nil {
				store(parsed)
			}
			return err
		},
		check: func(text string) error {
			_, err := kind.Parse(text)
			return err
		},
	}
}

func group(title string, options ...Option) []Option {
	for i := range options {
		options[i].Group = title
	}
	return options
}

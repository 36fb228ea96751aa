package settings

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"guard/internal/secret"
)

// assignment is one "name = value" of a table, as the texts that flags would have carried. With no texts, it turns the setting off.
type assignment struct {
	option Option
	texts  []string
	// isList tells a command's words from a command string.
	isList bool
	from   *table
}

// assignments checks a table's names and types. It returns the assignments that are right, and each mistake.
func (t *table) assignments(options []Option) (assignments []assignment, mistakes []error) {
	if t.flaw != nil {
		return nil, []error{fmt.Errorf("%s: %w", t.path, t.flaw)}
	}
	for _, name := range t.names() {
		e, err := t.assignment(name, options)
		if err == nil {
			err = e.checkRivals(assignments)
		}
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("%s: %w", t, err))
		} else {
			assignments = append(assignments, e)
		}
	}
	return assignments, mistakes
}

func (t *table) assignment(name string, options []Option) (assignment, error) {
	i := slices.IndexFunc(options, func(option Option) bool { return option.Name == name })
	if i < 0 || t.isHeading(name) {
		return assignment{}, t.unknown(name, options)
	}
	e := assignment{option: options[i], from: t}
	if err := t.checkPlace(e.option); err != nil {
		return e, err
	}
	values, isList := t.values[name].([]any)
	if !isList {
		values = []any{t.values[name]}
	}
	e.isList = isList
	if len(values) > 1 && !e.option.Repeatable && name != ScriptOption {
		return e, fmt.Errorf("%s takes one value, not a list; example: %s", name, e.example())
	}
	for _, value := range values {
		text, err := e.text(value)
		if err != nil {
			return e, fmt.Errorf("%s %w; example: %s", name, err, e.example())
		}
		e.texts = append(e.texts, text)
	}
	return e, nil
}

func (t *table) isHeading(name string) bool {
	_, isTable := t.values[name].(map[string]any)
	return isTable && t.section == ""
}

func (t *table) unknown(name string, options []Option) error {
	if t.isHeading(name) {
		if section := Nearest(name, []string{"defaults", "keys"}); section != "" {
			return fmt.Errorf("unknown table [%s]; did you mean [%s]?", Shorten(name), section)
		}
		return fmt.Errorf("unknown table [%[1]s]; a key's heading is [keys.%[1]s]", Shorten(name))
	}
	if way := WayTo(name); way != "" {
		return fmt.Errorf("unknown setting %q; each setting is a long flag, and %s", Shorten(name), way)
	}
	var names []string
	for _, option := range options {
		names = append(names, option.Name)
	}
	if meant := Nearest(name, names); meant != "" {
		return fmt.Errorf("unknown setting %q; did you mean %s?", Shorten(name), meant)
	}
	return fmt.Errorf("unknown setting %q; the settings are the long flags of guard run and guard schedule", Shorten(name))
}

func (t *table) checkPlace(option Option) error {
	switch {
	case option.Name == "key":
		return errors.New("key is not a setting; a key has a heading, such as [keys.backup]")
	case option.Name == "config":
		return errors.New("config is not a setting; one file cannot name another")
	case t.section == "" && option.Group != storeGroup:
		return fmt.Errorf("%s belongs under [defaults] or a key's heading", option.Name)
	case t.section != "" && choosesStore(option.Name):
		return fmt.Errorf("%s belongs at the top of the file, before any heading", option.Name)
	}
	return nil
}

// text spells a value as it would be typed after the flag.
func (e assignment) text(value any) (string, error) {
	form, isSwitch := e.option.Form, e.option.Switch != nil
	switch value := value.(type) {
	case string:
		if strings.Contains(value, "\x00") {
			return "", errors.New("holds a NUL character")
		}
		return value, nil
	case bool:
		if isSwitch {
			return strconv.FormatBool(value), nil
		}
	case int64:
		if !isSwitch && form == Word || form == Timing {
			return strconv.FormatInt(value, 10), nil
		}
	case float64:
		if form == Timing {
			return strconv.FormatFloat(value, 'f', -1, 64), nil
		}
	}
	if e.isArguments() {
		return "", errors.New(`needs quotes around every word, as in "+30", which TOML would read as 30`)
	}
	return "", errors.New("has the wrong type of value")
}

func (e assignment) isArguments() bool { return e.option.Name == ScriptOption && e.isList }

// checkValues asks the option's own parser, and stores nothing.
func (e assignment) checkValues() error {
	texts := e.texts
	if e.isArguments() {
		texts = texts[:min(len(texts), 1)]
	}
	for _, text := range texts {
		if err := e.checkValue(text); err != nil {
			return fmt.Errorf("%s: %s = %s; example: %s", e.from, e.option.Name, e.option.complaint(text, err), e.example())
		}
	}
	return nil
}

func (e assignment) checkValue(text string) error {
	trimmed := strings.TrimSpace(text)
	path, isSecretFile := strings.CutPrefix(trimmed, secret.Prefix)
	isPath := e.option.Form == Path || e.option.Form == Secret && isSecretFile
	switch err := e.option.check(text); {
	case err != nil && trimmed == "":
		return errors.New("it is empty ([] turns a setting off)")
	case err != nil:
		return err
	case isPath && !strings.HasPrefix(path, "/") && !strings.HasPrefix(path+"/", "~/"):
		// Calls from two directories would otherwise take two locks.
		return errors.New("it must start with / or ~/")
	case e.option.Form == Text && len(e.texts) > 1 && !e.isArguments() && strings.HasPrefix(trimmed, "-"):
		return errors.New("each item of this list stands alone, so a command and its options go in one string")
	}
	return nil
}

func (e assignment) example() string {
	if e.option.Switch != nil {
		return e.option.Name + " = true"
	}
	example, _, _ := strings.Cut(e.option.Example, " (or ")
	return fmt.Sprintf("%s = %q", e.option.Name, strings.Trim(example, "'"))
}

func (e assignment) isOn() bool {
	if e.option.Switch == nil || len(e.texts) == 0 {
		return len(e.texts) > 0
	}
	on, _ := parseSwitch(e.texts[0])
	return on
}

func (e assignment) checkRivals(others []assignment) error {
	for _, other := range others {
		if areRivals(e.option.Name, other.option.Name) && e.isOn() && other.isOn() {
			return fmt.Errorf("%s and %s do not go together", other.option.Name, e.option.Name)
		}
	}
	return nil
}

// areRivals reports whether two options answer one question, so that the higher in rank displaces the other.
func areRivals(a, b string) bool {
	pair := min(a, b) + " " + max(a, b)
	return pair == "at in" || pair == "defer join" || pair == "cancel-in-progress join"
}

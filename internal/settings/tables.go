package settings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"guard/internal/text"
)

// file is a settings file, cut into its tables.
type file struct {
	path string
	size int
	// top holds what comes before the first heading: the choice of a store.
	top, defaults *table
	keys          []*table
}

// table is one part of a file. Its values are checked only when a call uses it, so a mistake stops no other key.
type table struct {
	path string
	// section is "defaults", "keys", or empty for the top of the file. key may be a pattern.
	section, key string
	// values are as the TOML library gives them.
	values map[string]any
	// flaw is a mistake in the table's heading.
	flaw error
}

func newFile(path string, size int, document map[string]any) (*file, error) {
	f := &file{path: path, size: size, top: &table{path: path, values: document}, defaults: &table{path: path, section: "defaults"}}
	sections := map[string]map[string]any{"defaults": nil, "keys": nil}
	for name := range sections {
		value, isPresent := document[name]
		section, isTable := value.(map[string]any)
		if isPresent && !isTable {
			return nil, fmt.Errorf("%s: %s must be a table, under a heading such as [defaults] or [keys.backup]", path, name)
		}
		sections[name] = section
		delete(document, name)
	}
	f.defaults.values = sections["defaults"]
	for key, value := range sections["keys"] {
		values, isTable := value.(map[string]any)
		if !isTable {
			return nil, fmt.Errorf("%s, [keys]: %q must be a table, under a heading such as [keys.backup]", path, Shorten(key))
		}
		f.addKey(key, values, nil)
	}
	slices.SortFunc(f.keys, byKey)
	return f, nil
}

// checkIsDropIn refuses what would reach the calls of other files' keys, which must be able to go on when this file is broken.
func (f *file) checkIsDropIn() error {
	if len(f.top.values) > 0 || f.defaults.values != nil {
		return fmt.Errorf("%s: a file in %s holds only keys' tables, under headings such as [keys.backup]; the store and [defaults] belong in the main file", f.path, dropInDir)
	}
	return nil
}

func (f *file) addKey(name string, values map[string]any, flaw error) {
	t := &table{path: f.path, section: "keys", key: strings.TrimSpace(name), values: values, flaw: flaw}
	if _, err := ParseKey(name); err != nil {
		t.flaw = fmt.Errorf("[keys.%q] names no key: %w", Shorten(name), err)
		f.keys = append(f.keys, t)
		return
	} else if t.key != name {
		t.flaw = fmt.Errorf("[keys.%q] has spaces around the key", name)
	}
	// To TOML, [keys.example.com] is a table inside another. The key that was meant must not run without it.
	for part, value := range values {
		if inner, isTable := value.(map[string]any); isTable {
			meant := name + "." + part
			t.flaw = fmt.Errorf("a key with a dot needs quotes, as in [keys.%q]", Shorten(meant))
			if part == "env" {
				t.flaw = fmt.Errorf(`[%s]: env is a list, as in env = ["NAME=VALUE"]`, toml.Key{t.section, Shorten(name)})
			}
			f.addKey(meant, inner, t.flaw)
		}
	}
	f.keys = append(f.keys, t)
}

// String is the table's place, for a message.
func (t *table) String() string {
	switch t.section {
	case "":
		return t.path
	case "keys":
		return fmt.Sprintf("%s, [%s]", t.path, toml.Key{t.section, Shorten(t.key)})
	}
	return fmt.Sprintf("%s, [%s]", t.path, t.section)
}

func (t *table) names() []string { return slices.Sorted(maps.Keys(t.values)) }

func (t *table) isPattern() bool { return text.IsPattern(t.key) }

// hasCommand is false for "command = []", which turns one off.
func (t *table) hasCommand() bool {
	words, isList := t.values[ScriptOption].([]any)
	return len(words) > 0 || !isList && t.values[ScriptOption] != nil
}

// isOwnTableOf reports whether the table is for that key alone.
func (t *table) isOwnTableOf(key string) bool { return t.section == "keys" && t.key == key }

func byKey(a, b *table) int { return cmp.Compare(a.key, b.key) }

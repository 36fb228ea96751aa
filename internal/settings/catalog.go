package settings

import (
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"

	"guard/internal/text"
)

// maxPatterns bounds the work for each key, which is compared with every pattern.
const maxPatterns = 1000

// catalog is the tables of all the files. In each of its lists, the user's come before the system's.
type catalog struct {
	// mains are the files that are no drop-ins, and paths are those of all the sound files.
	mains []*file
	paths []string
	// keys are all the tables under [keys]. Each is also in own, by its key, or in patterns.
	keys, patterns []*table
	own            map[string][]*table
	// broken says what is wrong with each drop-in that could not be read.
	broken []error
	// skipped are the files of a conf.d that are not named *.toml.
	skipped []string
}

// add takes a main file and its drop-ins, of which only one may have a table for a key.
func (c *catalog) add(files []*file) {
	first, start := map[string]*table{}, len(c.patterns)
	for _, f := range files {
		c.paths, c.keys = append(c.paths, f.path), append(c.keys, f.keys...)
		for _, t := range f.keys {
			if other := cmp.Or(first[t.key], t); other.path != t.path {
				other.flaw = fmt.Errorf("key %q has a table in %s too; keep it in one file", Shorten(t.key), t.path)
			} else {
				first[t.key] = other
			}
			if t.isPattern() {
				c.patterns = append(c.patterns, t)
			} else if t.key != "" {
				c.own[t.key] = append(c.own[t.key], t)
			}
		}
	}
	slices.SortStableFunc(c.patterns[start:], byKey)
}

// keyTablesFor lists a key's own tables and then the patterns that it fits, the highest in rank first.
func (c *catalog) keyTablesFor(key string) []*table {
	var fitting []*table
	for _, t := range c.patterns {
		if text.Matches(t.key, key) {
			fitting = append(fitting, t)
		}
	}
	slices.SortStableFunc(fitting, func(a, b *table) int {
		return cmp.Compare(utf8.RuneCountInString(b.key), utf8.RuneCountInString(a.key))
	})
	return slices.Concat(c.own[key], fitting)
}

// tablesFor lists all the tables that a key uses, the highest in rank first.
// It fails if the key's own table may be in a broken file, since the key must not run without its rules.
func (c *catalog) tablesFor(key string) ([]*table, error) {
	if len(c.broken) > 0 && len(c.own[key]) == 0 {
		return nil, c.broken[0]
	}
	tables := c.keyTablesFor(key)
	for _, f := range c.mains {
		tables = append(tables, f.defaults)
	}
	for _, f := range c.mains {
		tables = append(tables, f.top)
	}
	return tables, nil
}

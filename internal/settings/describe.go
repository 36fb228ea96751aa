package settings

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"guard/internal/keys"
	"guard/internal/ping"
)

// Setting is a line of guard config: what is set, with secrets hidden, and where.
type Setting struct{ Text, Source string }

// ConfiguredKeys returns, sorted, the rules of each key that has a table of its own.
// A key whose tables have a mistake is left out; the error is the first such mistake.
func (s *Settings) ConfiguredKeys() (claims []keys.Claim, err error) {
	if err := s.Load(); err != nil {
		return nil, err
	}
	// The empty key has only the defaults.
	err = s.CheckKey("")
	for _, t := range slices.CompactFunc(s.keyTables(), func(a, b *table) bool { return a.key == b.key }) {
		mistake := s.CheckKey(t.key)
		if err = cmp.Or(err, mistake); mistake != nil || t.isPattern() || t.key == "" {
			continue
		}
		if claim, mistake := s.configuredRules(t.key); mistake == nil {
			claims = append(claims, claim)
		}
	}
	return claims, err
}

// Expectations returns a look-up of the expect-every that the files give a key, which is nil if they give none.
// It parses each table once, as a listing may ask about 100,000 keys.
func (s *Settings) Expectations() func(key string) *time.Duration {
	files, _ := s.files()
	parsed := map[*table]*time.Duration{}
	return func(key string) *time.Duration {
		tables, _ := files.tablesFor(key)
		i := slices.IndexFunc(tables, func(t *table) bool { return t.values["expect-every"] != nil })
		if i < 0 {
			return nil
		}
		every, isParsed := parsed[tables[i]]
		if !isParsed {
			claim, _ := s.configuredRules(key)
			every, parsed[tables[i]] = claim.ExpectEvery, claim.ExpectEvery
		}
		return every
	}
}

// CheckKey finds a mistake that would stop every run of a key. It leaves out the options
// of schedule, some of which depend on the caller's environment or on the time.
func (s *Settings) CheckKey(key string) error {
	ofJobs := s.ScheduleOptions()
	return s.tryKey(key, func(name string) bool {
		return !slices.ContainsFunc(ofJobs, func(option Option) bool { return option.Name == name })
	})
}

func (s *Settings) configuredRules(key string) (keys.Claim, error) {
	c := newClaim(key)
	if err := s.configureRules(c); err != nil {
		return keys.Claim{}, err
	}
	return c.complete()
}

func (s *Settings) keyTables() []*table {
	files, _ := s.files()
	return slices.SortedStableFunc(slices.Values(files.keys), byKey)
}

// Mistakes checks every table of the files, and then each key as a call would find it.
func (s *Settings) Mistakes() (mistakes []error) {
	files, err := s.files()
	if err != nil {
		return []error{err}
	}
	mistakes = slices.Clone(files.broken)
	for _, f := range files.mains {
		mistakes = slices.Concat(mistakes, s.check(f.top), s.check(f.defaults))
	}
	for _, t := range s.keyTables() {
		mistakes = append(mistakes, s.check(t)...)
	}
	if len(mistakes) > 0 {
		return slices.CompactFunc(mistakes, isSameMessage)
	}
	if err := s.Load(); err != nil {
		return []error{err}
	}
	for _, t := range s.keyTables() {
		if err := s.tryKey(t.key, always); err != nil {
			mistakes = append(mistakes, err)
		}
	}
	return slices.CompactFunc(mistakes, isSameMessage)
}

func isSameMessage(a, b error) bool { return a.Error() == b.Error() }

func always(string) bool { return true }

func never(string) bool { return false }

// tryKey judges the settings that a call on the key would have. A pattern stands for the keys that fit it.
func (s *Settings) tryKey(key string, has Given) error {
	call := New()
	call.files, call.spec.Key = s.files, key
	if _, err := call.Configure(Invocation{Key: key, Has: has, Given: never}); err != nil {
		return err
	}
	if _, err := call.Rules(); err != nil {
		return fmt.Errorf("key %q: %w", Shorten(key), err)
	}
	return nil
}

// HasCommand reports whether the files give a key a command.
func (s *Settings) HasCommand(key string) bool {
	files, _ := s.files()
	tables, _ := files.tablesFor(key)
	return slices.ContainsFunc(tables, (*table).hasCommand)
}

// NamesJob reports whether "guard run NAME" means a key, and whether it is only a pattern that says so.
// A table with a mistake counts, as the mistake may be in the word "command".
func (s *Settings) NamesJob(name string) (isJob, byPattern bool) {
	files, _ := s.files()
	if own := files.own[name]; len(own) > 0 {
		return s.HasCommand(name) || slices.ContainsFunc(own, func(t *table) bool { return len(s.check(t)) > 0 }), false
	}
	return slices.ContainsFunc(files.keyTablesFor(name), (*table).hasCommand), true
}

// Places names the files in use for a message, and is empty if there are none. The drop-ins of a directory count as one.
func (s *Settings) Places() string {
	files, _ := s.files()
	places := slices.Clone(files.paths)
	for i, path := range places {
		if dir := filepath.Dir(path); filepath.Base(dir) == dropInDir {
			places[i] = dir
		}
	}
	return strings.Join(slices.Compact(places), " or ")
}

// Keys lists the keys and patterns that have a table.
func (s *Settings) Keys() (lines []Setting) {
	for _, t := range s.keyTables() {
		lines = append(lines, Setting{t.key, t.path})
	}
	return lines
}

// Describe lists the settings that a call on the key takes, and then the rules of its further keys.
func (s *Settings) Describe(key string) ([]Setting, error) {
	notGiven := func(Option) bool { return false }
	chosen, err := s.choose(key, always, notGiven)
	if err = cmp.Or(err, s.tryKey(key, always)); err != nil {
		return nil, err
	}
	lines := s.describeStore()
	var further []string
	for _, e := range chosen {
		lines = append(lines, e.describe(""))
		if e.option.Name == "and-key" {
			further = e.texts
		}
		if slug := ping.Slug(key); e.option.Name == "ping" && slug != key {
			lines = append(lines, Setting{fmt.Sprintf("{key} = %q", slug), "in the ping"})
		}
	}
	for _, other := range further {
		if other = strings.TrimSpace(other); other != key {
			rules, _ := s.choose(other, s.isRule(), notGiven)
			for _, e := range rules {
				lines = append(lines, e.describe(other+": "))
			}
		}
	}
	return lines, nil
}

func (s *Settings) describeStore() (lines []Setting) {
	add := func(name, byFlag, variable string, show func(string) string) {
		if byFlag != "" {
			lines = append(lines, Setting{fmt.Sprintf("%s = %q", name, show(byFlag)), "--" + name})
		} else if value := strings.TrimSpace(os.Getenv(variable)); value != "" {
			lines = append(lines, Setting{fmt.Sprintf("%s = %q", name, show(value)), variable})
		}
	}
	add("redis", s.store.Redis, "GUARD_REDIS", onlyHost)
	add("state-dir", s.store.StateDir, "GUARD_STATE_DIR", Shorten)
	for _, e := range s.storeEntries() {
		if choosesStore(e.option.Name) {
			lines = append(lines, e.describe(""))
		}
	}
	return lines
}

func (e assignment) describe(prefix string) Setting {
	var values []string
	for _, text := range e.texts {
		_, notNumber := strconv.Atoi(text)
		switch {
		case e.option.Form == Variable:
			values = append(values, strconv.Quote(withoutValue(text)))
		case e.option.Form == Secret:
			values = append(values, strconv.Quote(onlyHost(text)))
		case e.option.Switch != nil:
			values = append(values, strconv.FormatBool(e.isOn()))
		case notNumber == nil && e.option.Form != Text:
			values = append(values, text)
		default:
			values = append(values, strconv.Quote(withOnlyHosts(text)))
		}
	}
	value := strings.Join(values, ", ")
	if e.isList {
		value = "[" + value + "]"
	}
	return Setting{prefix + e.option.Name + " = " + value, e.from.String()}
}

// Skipped lists the files of conf.d that are not read, as their names do not end in .toml.
func (s *Settings) Skipped() []string {
	files, _ := s.files()
	return files.skipped
}

package settings

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"guard/internal/state/backend"
	"guard/internal/text"
	"guard/internal/timespec"
)

// Invocation is what the command line says, as far as that decides which settings it takes from the files.
type Invocation struct {
	// Key is that of --key, and Args the command, if there is one.
	Key  string
	Args []string
	// Has tells whether the command at hand has such a flag, and Given whether the flag was used.
	Has, Given Given
}

// Configure fills in, from the files, what the flags of a call left open. It returns the names of the options that it set.
func (s *Settings) Configure(call Invocation) (names []string, err error) {
	if files, err := s.files(); err != nil || len(files.paths)+len(files.broken) == 0 {
		return nil, err
	}
	key, own := call.Key, s.claims[0]
	if key == "" {
		key = s.derivedKey(call.Args)
	}
	chosen, err := s.choose(key, call.Has, func(option Option) bool {
		if option.setRule != nil {
			return own.replaces(option)
		}
		// A flag that adds a restriction must not take a table's away.
		adds := option.Form == Variable || option.Name == "and-key" || option.Name == "lock-file"
		return call.Given(option.Name) && !adds || option.Name == ScriptOption && len(call.Args) > 0
	})
	if err != nil {
		return nil, err
	}
	for _, e := range chosen {
		// A script takes status 0 from acquire to mean that it holds the key.
		if s.lacksPartner(e, call) || e.option.Name == "reject-exit" && call.Has("pid") && strings.Trim(e.texts[0], "0 ") == "" {
			continue
		}
		if err := s.apply(e, key); err != nil {
			return nil, fmt.Errorf("%s: %s: %w", e.from, e.option.Name, err)
		}
		names = append(names, e.option.Name)
	}
	own.takeRules(key, chosen)
	for _, further := range s.claims[1:] {
		if err := s.configureRules(further); err != nil {
			return nil, err
		}
	}
	return names, nil
}

func (s *Settings) derivedKey(args []string) string {
	spec := s.spec
	if len(args) == 0 && spec.Script == "" {
		return ""
	}
	spec.Args = text.Convert[text.Raw](args)
	// A command that cannot be found has a key too, and is reported when it is run.
	_, _ = spec.Resolve()
	return spec.Key
}

// choose checks the tables that a key uses. For each option that the command has and no flag gave,
// it returns the assignment of the highest rank, in the order of the options.
func (s *Settings) choose(key string, has Given, isGiven func(Option) bool) (chosen []assignment, err error) {
	files, _ := s.files()
	tables, err := files.tablesFor(key)
	if err != nil {
		return nil, err
	}
	options := s.Options()
	var decided, on []string
	for _, option := range options {
		if isGiven(option) {
			decided = append(decided, option.Name)
		}
		if isGiven(option) && (option.Switch == nil || *option.Switch) {
			on = append(on, option.Name)
		}
	}
	for _, t := range tables {
		assignments, mistakes := t.assignments(options)
		if len(mistakes) > 0 {
			return nil, mistakes[0]
		}
		for _, e := range assignments {
			name := e.option.Name
			if !has(name) || choosesStore(name) {
				continue
			}
			if err := e.checkValues(); err != nil {
				return nil, err
			}
			isDisplaced := slices.ContainsFunc(on, func(other string) bool { return areRivals(name, other) })
			if isDisplaced || slices.Contains(decided, name) {
				continue
			}
			decided = append(decided, name)
			if e.isOn() {
				on = append(on, name)
			}
			if len(e.texts) > 0 {
				chosen = append(chosen, e)
			}
		}
	}
	position := func(e assignment) int {
		return slices.IndexFunc(options, func(option Option) bool { return option.Name == e.option.Name })
	}
	slices.SortFunc(chosen, func(a, b assignment) int { return position(a) - position(b) })
	return chosen, nil
}

// lacksPartner spots a setting that only refines another, which is off. For a flag that is a mistake; in a file it is a default.
// The partner must come first in the table of options.
func (s *Settings) lacksPartner(e assignment, call Invocation) bool {
	switch e.option.Name {
	case "retry-on":
		return s.spec.Retries == 0
	case "alert-after":
		return len(s.spec.Alert) == 0
	case "ping-output":
		return s.spec.Ping == ""
	case "for":
		return s.Hold.Owner == ""
	case "replace":
		return call.Has("defer") && !call.Has("max-delay") && !s.Defer
	case "max-delay":
		return !s.submission.Replace
	case "keep-stdin":
		// With no command, the stdin of schedule is the script.
		return len(call.Args) == 0 && len(s.command) == 0 && s.spec.Script == ""
	}
	return false
}

// apply stores an assignment, unless it is a rule; see takeRules.
func (s *Settings) apply(e assignment, key string) (err error) {
	if e.option.Form == Variable {
		s.addVariables(e.texts)
		return nil
	}
	if e.isArguments() {
		s.command = slices.Clone(e.texts)
		if strings.HasPrefix(s.command[0], "~/") {
			s.command[0], err = backend.AbsolutePath(s.command[0])
		}
		return err
	}
	for _, text := range e.texts {
		// A pattern or a default may name as a further key the very key that uses it, or one that a flag has named.
		further := strings.TrimSpace(text)
		hasKey := e.option.Name == "and-key" && (further == key || slices.ContainsFunc(s.claims, func(c *claimDraft) bool { return c.Key == further }))
		if e.option.setRule == nil && !hasKey {
			err = cmp.Or(err, e.option.Set(text))
		}
	}
	return err
}

// configureRules gives a key the rules of its tables, but for those that flags gave it.
func (s *Settings) configureRules(c *claimDraft) error {
	chosen, err := s.choose(c.Key, s.isRule(), c.replaces)
	c.takeRules(c.Key, chosen)
	return err
}

func (s *Settings) isRule() Given {
	options := s.Options()
	return func(name string) bool {
		return slices.ContainsFunc(options, func(option Option) bool { return option.Name == name && option.setRule != nil })
	}
}

// takeRules stores the rules among assignments whose values have been checked.
func (c *claimDraft) takeRules(key string, assignments []assignment) {
	limitsByFlags := c.Policy.Limits
	c.Policy.Limits = nil
	for _, e := range assignments {
		// A shared burst is for those keys that have a rate.
		isIdleBurst := e.option.Name == "burst" && len(c.rates) == 0 && !e.from.isOwnTableOf(key)
		if e.option.setRule == nil || isIdleBurst {
			continue
		}
		for _, text := range e.texts {
			_ = e.option.setRule(c, text)
		}
		if place := e.from.String(); !slices.Contains(c.places, place) {
			c.places = append(c.places, place)
		}
	}
	c.Policy.Limits = append(slices.DeleteFunc(c.Policy.Limits, func(configured timespec.Quota) bool {
		return slices.ContainsFunc(limitsByFlags, func(limit timespec.Quota) bool { return limit.Per == configured.Per })
	}), limitsByFlags...)
}

// replaces reports whether a flag takes the place of all that the files say of a rule. A --limit replaces only that of the same window.
func (c *claimDraft) replaces(option Option) bool {
	return slices.Contains(c.given, option.Name) && !option.Repeatable
}

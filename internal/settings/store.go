package settings

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"guard/internal/secret"
	"guard/internal/state"
	"guard/internal/state/backend"
)

func choosesStore(name string) bool { return name == "redis" || name == "state-dir" }

// Load reads the files, and checks the part that every command depends on.
func (s *Settings) Load() error {
	files, err := s.files()
	for _, f := range files.mains {
		if mistakes := s.check(f.top); len(mistakes) > 0 {
			return mistakes[0]
		}
	}
	for _, e := range s.storeEntries() {
		if e.option.Name != "redis" || strings.HasPrefix(s.Backend().Redis, secret.Prefix) {
			continue
		}
		// Opening only reads the URL.
		if _, err := s.Backend().Open(); err != nil {
			return fmt.Errorf("%s: redis: %w", e.from, err)
		}
	}
	return err
}

// check finds every mistake that a table has by itself.
func (s *Settings) check(t *table) []error {
	assignments, mistakes := t.assignments(s.Options())
	for _, e := range assignments {
		if err := e.checkValues(); err != nil {
			mistakes = append(mistakes, err)
		}
	}
	return mistakes
}

// Backend is the store that the flags choose, or else the variables, or else the files. Load reports the files' mistakes.
func (s *Settings) Backend() backend.Choice {
	choice := s.storeByFlagsAndVariables()
	configured := &Settings{}
	for _, e := range s.storeEntries() {
		for _, option := range configured.StoreOptions() {
			if option.Name == e.option.Name {
				_ = option.Set(e.texts[0])
			}
		}
	}
	choice.Redis = cmp.Or(choice.Redis, configured.store.Redis)
	choice.StateDir = cmp.Or(choice.StateDir, configured.store.StateDir)
	choice.Lease = cmp.Or(choice.Lease, configured.store.Lease)
	return choice
}

func (s *Settings) storeByFlagsAndVariables() backend.Choice {
	choice := s.store
	choice.Redis = cmp.Or(choice.Redis, strings.TrimSpace(os.Getenv("GUARD_REDIS")))
	choice.StateDir = cmp.Or(choice.StateDir, strings.TrimSpace(os.Getenv("GUARD_STATE_DIR")))
	return choice
}

// storeEntries are the assignments at the top of the files that nothing outranks.
// Whoever names a state directory means to use it, so that also outranks a Redis of lower rank.
func (s *Settings) storeEntries() (chosen []assignment) {
	files, _ := s.files()
	if len(files.mains) == 0 {
		return nil
	}
	above := s.storeByFlagsAndVariables()
	_, hasRedisVariable := os.LookupEnv("GUARD_REDIS")
	decided := map[string]bool{"state-dir": above.StateDir != "", "redis": above.Redis != "" || hasRedisVariable || above.StateDir != ""}
	for _, f := range files.mains {
		assignments, _ := f.top.assignments(s.Options())
		for _, e := range assignments {
			if !decided[e.option.Name] && e.isOn() {
				chosen = append(chosen, e)
			}
			decided[e.option.Name] = true
		}
		if slices.ContainsFunc(assignments, func(e assignment) bool { return e.option.Name == "state-dir" && e.isOn() }) {
			decided["redis"] = true
		}
	}
	return chosen
}

// CheckStateDir fails for a state directory that was named and does not exist. A mistyped one would look healthy and idle.
func (s *Settings) CheckStateDir() error {
	choice := s.Backend()
	if choice.Redis != "" || choice.StateDir == "" {
		return nil
	}
	dir, err := choice.Dir()
	if _, missing := os.Stat(dir); err == nil && errors.Is(missing, fs.ErrNotExist) {
		return fmt.Errorf("the state directory %s does not exist", dir)
	}
	return err
}

// Fallback is the store that --on-store-error chooses, if any, and what using it means.
func (s *Settings) Fallback() (store state.Store, note string) {
	if s.onStoreError == "run" {
		return state.NopStore{}, "running unguarded (--on-store-error run)"
	}
	if choice := s.Backend(); s.onStoreError == "local" && choice.Redis != "" {
		if files, err := (backend.Choice{StateDir: choice.StateDir}).Open(); err == nil {
			return files, "judging by the local files (--on-store-error local)"
		}
	}
	return nil, ""
}

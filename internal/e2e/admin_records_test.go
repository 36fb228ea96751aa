package e2e

import (
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/state/filestore"
)

// These helpers reach into the state directory, to set up what would take days or thousands of processes.

const oneDay = 24 * time.Hour

func refOfKey(key string) state.Ref { return state.Ref{Kind: state.Keys, Name: key} }

// storeAt opens the sandbox's store with a clock that stands still.
func (s *sandbox) storeAt(now time.Time) *filestore.Store {
	store := filestore.New(s.stateDir)
	store.Clock = func() time.Time { return now }
	return store
}

// editKeyAt changes a key's record, or makes one, as a call at that time would.
func (s *sandbox) editKeyAt(now time.Time, key string, edit func(*rules.Record)) {
	s.t.Helper()
	_, err := s.storeAt(now).Update(refOfKey(key), func(snapshot state.Snapshot) (change state.Change, err error) {
		record := rules.Record{Version: state.Version, Key: key, Policy: rules.DefaultPolicy(), UsedAt: now}
		if snapshot.Data != nil {
			if err := json.Unmarshal(snapshot.Data, &record); err != nil {
				return change, err
			}
		}
		edit(&record)
		change.Keep = state.Forever
		if until, bounded := record.NeededUntil(); bounded {
			change.Keep = until.Sub(now) + record.Policy.ForgetAfter
		}
		change.Data, err = json.Marshal(&record)
		return change, err
	})
	must(s.t, err)
}

// ageKey moves a key's stamps into the past, all but those of its quotas.
func (s *sandbox) ageKey(key string, by time.Duration) {
	s.t.Helper()
	s.editKeyAt(time.Now().Add(-by), key, func(r *rules.Record) {
		stamps := []*time.Time{&r.UsedAt, &r.SucceededAt, &r.SuccessStart, &r.SuccessEnd, &r.FailureEnd}
		if r.Last != nil {
			stamps = append(stamps, &r.Last.StartedAt, &r.Last.FinishedAt)
		}
		if r.Pause != nil {
			stamps = append(stamps, &r.Pause.Since)
		}
		for _, stamp := range stamps {
			if !stamp.IsZero() {
				*stamp = stamp.Add(-by)
			}
		}
	})
}

// fileOfKey is the path of a key's record.
func (s *sandbox) fileOfKey(key string) string {
	s.t.Helper()
	snapshot, err := filestore.New(s.stateDir).Read(refOfKey(key))
	must(s.t, err)
	return snapshot.Place
}

// stateContents maps each file in the state directory to what it holds.
func (s *sandbox) stateContents() map[string]string {
	s.t.Helper()
	contents := map[string]string{}
	must(s.t, filepath.WalkDir(s.stateDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		data, err := os.ReadFile(path)
		contents[strings.TrimPrefix(path, s.stateDir)] = string(data)
		return err
	}))
	return contents
}

// listedKeys are the keys that status lists, with spaces between.
func (s *sandbox) listedKeys() string {
	s.t.Helper()
	var keys []string
	for _, status := range decoded[[]keyStatus](s.guard("status", "--json")) {
		keys = append(keys, status.Key)
	}
	return strings.Join(keys, " ")
}

func (s *sandbox) hasKeys(want string) {
	s.t.Helper()
	if got := s.listedKeys(); got != want {
		s.t.Fatalf("the keys are %q, want %q", got, want)
	}
}

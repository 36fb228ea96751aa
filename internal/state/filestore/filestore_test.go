package filestore

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"guard/internal/state"
	"guard/internal/state/statetest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	statetest.Run(t, func(t *testing.T) func() state.Store {
		path := filepath.Join(t.TempDir(), "state")
		return func() state.Store { return New(path) }
	})
}

var epoch = time.Date(2031, 1, 2, 15, 0, 0, 0, time.UTC)

// fixture is a store on a clock that the test moves.
type fixture struct {
	*Store
	t    *testing.T
	time time.Time
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{Store: New(filepath.Join(t.TempDir(), "state")), t: t, time: epoch}
	f.Clock = func() time.Time { return f.time }
	return f
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func keyRef(name string) state.Ref { return state.Ref{Kind: state.Keys, Name: name} }

func keptFor(keep time.Duration) state.Change {
	return state.Change{Data: []byte(`{"n":1}`), Keep: keep}
}

func (f *fixture) try(ref state.Ref, change state.Change) (state.Presence, error) {
	presence, err := state.UpdateOne(f.t.Context(), f, ref, func(state.Snapshot) (state.Change, error) { return change, nil })
	if presence != nil {
		f.t.Cleanup(presence.Close)
	}
	return presence, err
}

func (f *fixture) change(ref state.Ref, change state.Change) state.Presence {
	f.t.Helper()
	presence, err := f.try(ref, change)
	must(f.t, err)
	return presence
}

// fileOf is the path of a key's record, or of a file beside it.
func (f *fixture) fileOf(name, suffix string) string {
	hash := hashOf(keyRef(name))
	return filepath.Join(f.path, "keys", shardOf(hash), hash+suffix)
}

// files lists all but the directories below a part of the store.
func (f *fixture) files(part string) (paths []string) {
	f.t.Helper()
	root := filepath.Join(f.path, part)
	must(f.t, ignoreMissing(filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, strings.TrimPrefix(path, root+"/"))
		}
		return err
	})))
	return paths
}

// tidy runs UpdateAll on the keys, and changes none.
func (f *fixture) tidy() {
	f.t.Helper()
	_, err := f.UpdateAll(f.t.Context(), state.Keys, unchanged)
	must(f.t, err)
}

func mkdirAll(path string) error { return os.MkdirAll(path, 0o700) }

// until waits for something that must happen. Only a failing test waits long.
func until(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (b *blockedCalls) count() int {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return len(b.done)
}

func (f *fixture) wantData(ref state.Ref, want []byte) {
	f.t.Helper()
	snapshot, err := f.Read(f.t.Context(), ref)
	if err != nil || !bytes.Equal(snapshot.Data, want) {
		f.t.Fatalf("read %d bytes %.60q and %v, want %d bytes %.60q", len(snapshot.Data), snapshot.Data, err, len(want), want)
	}
}

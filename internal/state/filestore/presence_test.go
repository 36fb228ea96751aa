package filestore

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"guard/internal/pid"
	"guard/internal/state"
)

// The released build reads an identity from the start of each of two lines: the guard, and then the command.
func TestThePresenceFileStaysReadableByTheReleasedBuild(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	guard, command := pid.Identity{PID: 1, Start: 2, Realm: "r"}, pid.Identity{PID: 3, Start: 4, Realm: "r"}
	enter := func(run state.Occupant) state.Presence { return f.change(keyRef("k"), state.Change{Enter: &run}) }
	want := func(id, text string) {
		t.Helper()
		if data, err := os.ReadFile(filepath.Join(f.path, "runs", presenceName(hashOf(keyRef("k")), id))); err != nil || string(data) != text {
			t.Errorf("%s holds %q, %v; want %q", id, data, err, text)
		}
	}
	enter(state.Occupant{ID: "a"})
	want("a", "")
	enter(state.Occupant{ID: "b", Note: []byte("{}")})
	want("b", "\t{}\n")
	holder := enter(state.Occupant{ID: "c", Guard: guard})
	want("c", "1 2 \"r\"\n")
	holder.Attach(command, nil)
	want("c", "1 2 \"r\"\n3 4 \"r\"\n")
	holder.Attach(command, []byte("{}"))
	want("c", "1 2 \"r\"\t{}\n3 4 \"r\"\n")
	holder.Attach(pid.Identity{}, []byte("{}"))
	want("c", "1 2 \"r\"\t{}\n\n\n\n\n\n\n\n\n")
}

func TestWatchDoesNotSpinOnARunThatHasLostItsLock(t *testing.T) {
	t.Parallel()
	f, change := newFixture(t), busyChange()
	f.change(keyRef("k"), change)
	must(t, os.RemoveAll(filepath.Join(f.path, "runs")))
	began := time.Now()
	for range 3 {
		f.Watch(t.Context(), keyRef("k"), *change.Enter)
	}
	if took := time.Since(began); took < 2*fastRecheck {
		t.Errorf("three watches took only %s", took)
	}
}

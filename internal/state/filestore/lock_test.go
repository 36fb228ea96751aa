package filestore

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"guard/internal/pid"
	"guard/internal/state"
)

var errInterrupted = errors.New("interrupted")

// briefly gives a context that ends with errInterrupted after a moment.
func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeoutCause(t.Context(), time.Millisecond, errInterrupted)
	t.Cleanup(cancel)
	return ctx
}

func unchanged(state.Snapshot) (state.Change, error) { return state.Change{}, nil }

// holdShard makes a key, and takes its shard's lock as another process would.
func (f *fixture) holdShard(name string) (release func()) {
	f.t.Helper()
	f.change(keyRef(name), keptFor(time.Hour))
	lock := newFlock(filepath.Dir(f.fileOf(name, "")))
	must(f.t, lock.Lock())
	release = func() { must(f.t, lock.Unlock()) }
	f.t.Cleanup(release)
	return release
}

// keysInShards names keys of as many different shards, in the order of their shards.
func keysInShards(count int) (names []string) {
	for n := 0; len(names) < count; n++ {
		if name := fmt.Sprint(n); shardOf(hashOf(keyRef(name))) == fmt.Sprintf("%02x", len(names)) {
			names = append(names, name)
		}
	}
	return names
}

func wantHeld(t *testing.T, err, cause error) *state.HeldError {
	t.Helper()
	held, ok := errors.AsType[*state.HeldError](err)
	if !ok || !errors.Is(err, cause) || !strings.Contains(err.Error(), held.Place) {
		t.Fatalf("got %v, want a HeldError with %v", err, cause)
	}
	return held
}

func TestAWaitForAShardEndsWithItsContextOrTheTimeout(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	release := f.holdShard("k")
	ended := briefly(t)
	_, err := state.UpdateOne(ended, f, keyRef("k"), unchanged)
	if held := wantHeld(t, err, errInterrupted); errors.Is(err, state.ErrUnavailable) || held.Place != filepath.Dir(f.fileOf("k", "")) {
		t.Errorf("got %v", err)
	}
	f.lockTimeout = time.Millisecond
	_, err = state.UpdateOne(t.Context(), f, keyRef("k"), unchanged)
	_ = wantHeld(t, err, state.ErrUnavailable)

	release()
	f.lockTimeout = lockTimeout
	f.change(keyRef("k"), state.Change{})
	// A run that was interrupted can still record its end.
	_, err = state.UpdateOne(ended, f, keyRef("k"), unchanged)
	must(t, err)
}

func TestEveryWaiterGetsItsShardOnceItIsFree(t *testing.T) {
	t.Parallel()
	f, done := newFixture(t), make(chan error)
	var releases []func()
	for _, name := range keysInShards(2 * maxBlockedCalls) {
		releases = append(releases, f.holdShard(name))
		go func() {
			_, err := state.UpdateOne(t.Context(), f, keyRef(name), unchanged)
			done <- err
		}()
	}
	until(t, "the blocked calls are all in use", func() bool { return f.lockWaits.count() == maxBlockedCalls })
	for _, release := range releases {
		release()
		must(t, <-done)
	}
}

func TestAnUpdateThatWaitsForOneShardHoldsNoOther(t *testing.T) {
	t.Parallel()
	f, names, done := newFixture(t), keysInShards(2), make(chan error)
	release := f.holdShard(names[1])
	go func() {
		_, err := f.Update(t.Context(), []state.Ref{keyRef(names[0]), keyRef(names[1])},
			func([]state.Snapshot) ([]state.Change, error) { return make([]state.Change, 2), nil })
		done <- err
	}()
	until(t, "the update waits", func() bool { return f.lockWaits.count() == 1 })
	_, err := state.UpdateOne(briefly(t), f, keyRef(names[0]), unchanged)
	must(t, err)
	release()
	must(t, <-done)
}

func TestASweepPassesOverAHeldShardAndComesBack(t *testing.T) {
	t.Parallel()
	f, names := newFixture(t), keysInShards(2)
	release := f.holdShard(names[0])
	f.change(keyRef(names[1]), keptFor(time.Hour))
	f.time = epoch.Add(time.Hour)
	whileHeld := f.sweep()
	release()
	if afterwards := f.sweep(); whileHeld != 1 || afterwards != 1 {
		t.Errorf("swept %d and then %d, want one each time", whileHeld, afterwards)
	}
}

func TestUpdateAllCarriesOnPastAHeldShard(t *testing.T) {
	t.Parallel()
	f, names := newFixture(t), keysInShards(3)
	f.change(keyRef(names[0]), keptFor(time.Hour))
	f.holdShard(names[1])
	f.change(keyRef(names[2]), keptFor(time.Hour))
	f.lockTimeout = time.Millisecond
	deleted, err := f.UpdateAll(t.Context(), state.Keys, func(state.Snapshot) (state.Change, error) { return state.Change{Delete: true}, nil })
	if _ = wantHeld(t, err, state.ErrUnavailable); deleted != 2 {
		t.Errorf("deleted %d, want 2", deleted)
	}
}

// Not parallel: a stop belongs to the whole process.
func TestAStopWaitsForTheEndOfAnUpdateButNotForALongWait(t *testing.T) {
	f, lockWasFree := newFixture(t), make(chan bool, 1)
	stop := func() {
		lock := newFlock(filepath.Dir(f.fileOf("k", "")))
		free, _ := lock.TryLock()
		_ = lock.Unlock()
		lockWasFree <- free
	}
	_, err := state.UpdateOne(t.Context(), f, keyRef("k"), func(state.Snapshot) (state.Change, error) {
		pid.StopWhenAllowed(stop)
		return keptFor(time.Hour), nil
	})
	must(t, err)
	if !<-lockWasFree {
		t.Error("the process stopped with the lock")
	}

	f.holdShard("k")
	go func() { _, _ = state.UpdateOne(t.Context(), f, keyRef("k"), unchanged) }()
	until(t, "the update waits", func() bool { return f.lockWaits.count() == 1 })
	pid.StopWhenAllowed(stop)
	until(t, "the waiting process stops", func() bool { return len(lockWasFree) == 1 })
}

func TestAFailureToWriteOneRecordChangesNone(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	// A directory in the draft's place makes the second record unwritable.
	must(t, mkdirAll(f.fileOf("b", draftSuffix)))
	_, err := f.Update(t.Context(), []state.Ref{keyRef("a"), keyRef("b")},
		func([]state.Snapshot) ([]state.Change, error) { return []state.Change{busyChange(), busyChange()}, nil })
	if left := append(f.files("keys"), f.files("runs")...); err == nil || len(left) > 0 {
		t.Errorf("got %v, and %v are left", err, left)
	}
}

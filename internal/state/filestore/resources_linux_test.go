package filestore

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

const crowd = 300

// usage counts the threads and the descriptors of this process.
func usage(t *testing.T) (threads, descriptors int) {
	tasks, err := os.ReadDir("/proc/self/task")
	must(t, err)
	open, err := os.ReadDir("/proc/self/fd")
	must(t, err)
	return len(tasks), len(open)
}

// boundGrowth returns a check that the process has not grown by anything like a crowd.
func boundGrowth(t *testing.T, allowedDescriptors int) (check func()) {
	const slack = crowd / 10
	oldThreads, oldDescriptors := usage(t)
	return func() {
		t.Helper()
		threads, descriptors := usage(t)
		if threads > oldThreads+slack || descriptors > oldDescriptors+allowedDescriptors+slack {
			t.Errorf("threads went from %d to %d, and descriptors from %d to %d", oldThreads, threads, oldDescriptors, descriptors)
		}
	}
}

func (f *fixture) enterCrowd() map[string]state.Presence {
	presences := map[string]state.Presence{}
	for range crowd {
		run := state.Occupant{ID: state.NewRunID()}
		presences[run.ID] = f.change(keyRef("k"), state.Change{Enter: &run})
	}
	return presences
}

func TestAbandonedWaitsDoNotPileUp(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	if ranInChild(t) {
		return
	}
	f, names := newFixture(t), keysInShards(crowd/4)
	presences := f.enterCrowd()
	for _, name := range names {
		f.holdShard(name)
	}
	check := boundGrowth(t, 0)
	for _, name := range names {
		_, err := state.UpdateOne(briefly(t), f, keyRef(name), unchanged)
		_ = wantHeld(t, err, errInterrupted)
	}
	for id := range presences {
		f.Watch(briefly(t), keyRef("k"), state.Occupant{ID: id})
	}
	check()
}

func TestACrowdOfWatchesTakesFewThreadsAndMissesNoEnd(t *testing.T) {
	if ranInChild(t) {
		return
	}
	f := newFixture(t)
	presences := f.enterCrowd()
	check := boundGrowth(t, 0)
	var watchers sync.WaitGroup
	for id := range presences {
		watchers.Go(func() { f.Watch(t.Context(), keyRef("k"), state.Occupant{ID: id}) })
	}
	until(t, "all are watching", func() bool { return f.watchers.Load() == crowd })
	check()
	for _, presence := range presences {
		presence.Close()
	}
	until(t, "all have returned", func() bool { return f.watchers.Load() == 0 && f.watches.count() == 0 })
	watchers.Wait()
}

func TestListenersTakeNoThreads(t *testing.T) {
	if ranInChild(t) {
		return
	}
	f := newFixture(t)
	presences := f.enterCrowd()
	check := boundGrowth(t, crowd)
	_, before := usage(t)
	for id, presence := range presences {
		wakeups, err := presence.Wakeups(t.Context())
		must(t, err)
		must(t, f.Wake(t.Context(), keyRef("k"), id))
		<-wakeups
	}
	check()
	for _, presence := range presences {
		presence.Close()
	}
	until(t, "the FIFOs are closed", func() bool {
		_, descriptors := usage(t)
		return descriptors < before-crowd/2
	})
}

func TestALoneWatcherBlocksInTheKernel(t *testing.T) {
	t.Parallel()
	f, run := newFixture(t), state.Occupant{ID: state.NewRunID()}
	presence := f.change(keyRef("k"), state.Change{Enter: &run})
	var stat unix.Stat_t
	must(t, unix.Fstat(int(presence.Descriptor().Fd()), &stat))
	var watcher sync.WaitGroup
	watcher.Go(func() { f.Watch(t.Context(), keyRef("k"), run) })
	until(t, "the kernel lists the watcher", func() bool {
		table, _ := os.ReadFile("/proc/locks")
		for line := range strings.Lines(string(table)) {
			if strings.Contains(line, "->") && strings.Contains(line, fmt.Sprintf(":%d ", stat.Ino)) {
				return true
			}
		}
		return false
	})
	presence.Close()
	watcher.Wait()
}

package filestore

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"guard/internal/state"
)

func (f *fixture) enqueue(id string, due time.Time) {
	f.t.Helper()
	change := keptFor(state.Forever)
	change.Enqueue = due
	f.change(state.Ref{Kind: state.Jobs, Name: id}, change)
}

func (f *fixture) dueIndexPath() string {
	return filepath.Join(f.path, "queue", fmt.Sprint(os.Geteuid()), "agenda")
}

func TestASleeperMeetsEveryEntryOnTime(t *testing.T) {
	t.Parallel()
	f, random := newFixture(t), rand.New(rand.NewPCG(1, 1))
	var pending []state.DueJob
	for i, reach := range slices.Repeat([]time.Duration{time.Second, time.Hour, 30 * time.Hour, 9000 * time.Hour}, 6) {
		due := epoch.Add(time.Duration(random.Int64N(int64(reach)))).Truncate(time.Millisecond)
		pending = append(pending, state.DueJob{Job: fmt.Sprint("job", i), Due: due})
		f.enqueue(pending[i].Job, due.In(time.FixedZone("", 19800)))
	}
	slices.SortFunc(pending, state.DueJob.Compare)
	// A sleep may end at the start of the entry's day, hour or minute before it ends at the entry.
	for range len(pending)*len(wheelLevels) + 1 {
		entries, sleep, err := f.Due(t.Context())
		must(t, err)
		for _, entry := range entries {
			if entry.Compare(pending[0]) != 0 || !entry.Due.Equal(f.time) {
				t.Fatalf("at %s got %v, want %v", f.time, entry, pending[0])
			}
			pending = pending[1:]
			f.change(state.Ref{Kind: state.Jobs, Name: entry.Job}, state.Change{Dequeue: entry.Due})
		}
		if sleep == state.Forever {
			break
		}
		f.time = f.time.Add(sleep)
	}
	if left, _ := os.ReadDir(f.dueIndexPath()); len(pending) > 0 || len(left) > 0 {
		t.Errorf("%d entries were missed, and the due index still holds %v", len(pending), left)
	}
}

func TestTheWheelIgnoresStraysAndClearsEmptyDirectories(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.enqueue("job", epoch)
	empty := filepath.Join(f.dueIndexPath(), "2030-01-01")
	must(t, os.MkdirAll(filepath.Join(empty, "00", "00"), 0o700))
	for _, dir := range []string{"", "2031-01-02", "2031-01-02/15", "2031-01-02/15/00"} {
		must(t, os.WriteFile(filepath.Join(f.dueIndexPath(), dir, ".DS_Store"), nil, 0o600))
	}
	entries, sleep, err := f.Due(t.Context())
	if err != nil || len(entries) != 1 || sleep != state.Forever {
		t.Errorf("got %v, a sleep of %s and %v", entries, sleep, err)
	}
	if _, err := os.Stat(empty); err == nil {
		t.Error("an empty day was left")
	}
}

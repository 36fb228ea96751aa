package filestore

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"guard/internal/state"
)

// sweep deletes what is offered, and counts it.
func (f *fixture) sweep() (count int) {
	f.t.Helper()
	must(f.t, f.Sweep(f.t.Context(), state.Keys, func(state.Snapshot) (state.Change, error) {
		count++
		return state.Change{Delete: true}, nil
	}))
	return count
}

func TestSweepsAreBoundedAndLeaveNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	change := keptFor(time.Hour)
	change.Events = []state.Event{{Log: state.RunLog, Data: []byte(`{}`)}}
	for i := range 2*sweepSize + 1 {
		f.change(keyRef(fmt.Sprint(i)), change)
	}
	f.time = epoch.Add(time.Hour - 1)
	counts := []int{f.sweep()}
	f.time = epoch.Add(time.Hour)
	counts = append(counts, f.sweep(), f.sweep(), f.sweep(), f.sweep())
	if want := []int{0, sweepSize, sweepSize, 1, 0}; !slices.Equal(counts, want) || !slices.Equal(f.files(""), []string{"reserve/space"}) {
		t.Errorf("swept %v, want %v; left %v", counts, want, f.files(""))
	}
}

func TestARecordHasOneExpiryEntryNoLaterThanItExpires(t *testing.T) {
	t.Parallel()
	f, hash := newFixture(t), hashOf(keyRef("k"))
	for _, step := range []struct {
		name     string
		at, keep time.Duration
		want     []string
	}{
		{"new", 0, time.Hour, []string{"2031-01-02/16/00/00.000-" + hash}},
		{"in steady use", time.Minute, time.Hour, []string{"2031-01-02/16/00/00.000-" + hash}},
		{"needed for less", time.Minute, time.Minute, []string{"2031-01-02/15/02/00.000-" + hash}},
		{"overdue", time.Hour, time.Hour, []string{"2031-01-02/17/00/00.000-" + hash}},
		{"clock set back", -24 * time.Hour, time.Hour, []string{"2031-01-01/16/00/00.000-" + hash}},
		{"kept for ever", 0, state.Forever, nil},
	} {
		f.time = epoch.Add(step.at)
		f.change(keyRef("k"), keptFor(step.keep))
		if got := f.files("review-keys"); !slices.Equal(got, step.want) {
			t.Errorf("%s: the index holds %v, want %v", step.name, got, step.want)
		}
		if data, _ := os.ReadFile(f.fileOf("k", recordSuffix)); !json.Valid(data) {
			t.Errorf("%s: the file is not JSON: %s", step.name, data)
		} else if _, at := splitExpiry(data); at.IsZero() != (step.want == nil) {
			t.Errorf("%s: the released build would read the expiry %v from %q", step.name, at, data)
		}
	}
}

func TestRecordsThatFailTheirSweepDoNotBlockTheRest(t *testing.T) {
	t.Parallel()
	f, refusal := newFixture(t), errors.New("cannot be swept")
	for i := range sweepSize {
		f.change(keyRef(fmt.Sprint(i)), keptFor(time.Minute))
	}
	f.change(keyRef("sound"), keptFor(time.Hour))
	f.time = epoch.Add(time.Hour)
	err := f.Sweep(f.t.Context(), state.Keys, func(state.Snapshot) (state.Change, error) { return state.Change{}, refusal })
	if count := f.sweep(); !errors.Is(err, refusal) || count != 1 {
		t.Errorf("got %v, and then %d swept", err, count)
	}
}

func TestADraftLeftByACrashIsHarmlessAndClearedAway(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.change(keyRef("k"), keptFor(time.Hour))
	crash := func() { must(t, os.WriteFile(f.fileOf("k", draftSuffix), []byte(`{"half`), 0o600)) }
	crash()
	f.change(keyRef("k"), state.Change{Data: []byte(`{"n":2}`), Keep: time.Hour})
	crash()
	f.tidy()
	snapshot, err := f.Read(f.t.Context(), keyRef("k"))
	if err != nil || string(snapshot.Data) != `{"n":2}` || len(f.files("keys")) != 1 {
		t.Errorf("read %s, %v; files %v", snapshot.Data, err, f.files("keys"))
	}
}

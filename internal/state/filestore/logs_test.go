package filestore

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"guard/internal/state"
)

func (f *fixture) log(events ...state.Event) {
	f.t.Helper()
	change := keptFor(time.Hour)
	change.Events = events
	f.change(keyRef("k"), change)
}

func (f *fixture) logged() []state.Event {
	f.t.Helper()
	events, err := f.Events(f.t.Context(), keyRef("k"), state.RunLog)
	must(f.t, err)
	return events
}

func event(row string, n int) state.Event {
	return state.Event{Log: state.RunLog, Row: row, Data: fmt.Appendf(nil, `{"n":%d,"pad":"%s"}`, n, strings.Repeat("x", 370))}
}

func TestALogIsCutBackToItsNewestEvents(t *testing.T) {
	t.Parallel()
	const total = 4 * state.LogLength
	f := newFixture(t)
	var sent []state.Event
	for n := range total {
		sent = append(sent, event("", n))
	}
	f.log(sent...)
	kept := f.logged()
	sameData := func(a, b state.Event) bool { return string(a.Data) == string(b.Data) }
	if len(kept) < state.LogLength || len(kept) > total/2 || !slices.EqualFunc(kept, sent[total-len(kept):], sameData) {
		t.Errorf("the %d events kept are too few, too many or not the newest", len(kept))
	}
}

func TestARowKeepsItsFirstDataAndItsLastTime(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.log(event("other", 0))
	for n := range 101 {
		f.time = epoch.Add(time.Duration(n) * time.Second)
		f.log(event("busy", n))
	}
	f.log(event("other", 0))
	kept := f.logged()
	if len(kept) != 3 {
		t.Fatalf("%d rows, want 3", len(kept))
	}
	if row := kept[1]; row.Count != 101 || !row.LastAt.Equal(f.time) || string(row.Data) != string(event("", 0).Data) {
		t.Errorf("the row is %d events until %s: %s", row.Count, row.LastAt, row.Data)
	}
}

func TestALogRecoversFromATornWrite(t *testing.T) {
	t.Parallel()
	for name, stump := range map[string]string{
		"half a line":        `1 2031-01-02T15:00:00.000000000Z  {"n":`,
		"a long half line":   `1 2031-01-02T15:00:00.000000000Z  {"n":"` + strings.Repeat("y", 450),
		"a block of nothing": strings.Repeat("\x00", 4096),
	} {
		f, path := newFixture(t), logSuffix(state.RunLog)
		f.log(event("", 1))
		whole, err := os.ReadFile(f.fileOf("k", path))
		must(t, err)
		must(t, os.WriteFile(f.fileOf("k", path), append(whole, stump...), 0o600))
		f.log(event("", 2), event("", 3))
		if kept := f.logged(); len(kept) != 3 {
			t.Errorf("%s: %d events, want 3", name, len(kept))
		}
	}
}

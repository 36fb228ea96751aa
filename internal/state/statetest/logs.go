package statetest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"guard/internal/state"
)

func logScenarios() []scenario {
	return []scenario{
		{"like events fold into a row", eventsFold},
		{"logs are capped apart", logsAreCapped},
		{"racing events all count", racingEvents},
		{"events alone make no record", eventsMakeNoRecord},
		{"tallies count events and go with the record", talliesCount},
		{"EachWithEvents gives the recent events of both logs", recentEvents},
	}
}

// row is the number in an event's data, and its count.
type row struct{ number, count int }

func event(log state.EventLog, row string, n int) state.Event {
	return state.Event{Log: log, Row: row, Data: numbered(n)}
}

func (p *place) events(ref state.Ref, log state.EventLog) []state.Event {
	p.Helper()
	events, err := p.theirs.Events(p.Context(), ref, log)
	p.must(err)
	return events
}

func (p *place) wantEvents(ref state.Ref, log state.EventLog, want ...row) {
	p.Helper()
	var got []row
	for _, e := range p.events(ref, log) {
		got = append(got, row{numberIn(e.Data), e.Count})
	}
	if !slices.Equal(got, want) {
		p.Fatalf("log %s holds %v, want %v", log, got, want)
	}
}

func (p *place) log(ref state.Ref, events ...state.Event) {
	p.Helper()
	p.apply(ref, state.Change{Events: events})
}

func eventsFold(p *place) {
	k := key("k")
	p.apply(k, write(1))
	p.log(k, event(state.RefusalLog, "busy-75", 1), event(state.RunLog, "", 2), event(state.RunLog, "", 3))
	before := p.read(k).Now
	p.log(k, event(state.RefusalLog, "busy-75", 4))
	after := p.read(k).Now
	p.log(k, event(state.RefusalLog, "limit", 5), event(state.RefusalLog, "busy-75", 6))

	p.wantEvents(k, state.RefusalLog, row{1, 2}, row{5, 1}, row{6, 1})
	p.wantEvents(k, state.RunLog, row{2, 1}, row{3, 1})
	first := p.events(k, state.RefusalLog)[0]
	if first.Log != state.RefusalLog || first.Row != "busy-75" || first.LastAt.Before(before) || first.LastAt.After(after) {
		p.Errorf("the first row is %+v, want it last seen between %v and %v", first, before, after)
	}
	p.wantData(k, numbered(1))
}

func logsAreCapped(p *place) {
	const batch, total = 250, 4 * state.LogLength
	p.apply(key("k"), write(1))
	p.log(key("k"), event(state.RunLog, "", 1))
	padded := func(n int) []byte { return fmt.Appendf(nil, `{"n":%d,"text":"%s"}`, n, strings.Repeat("é ", 125)) }
	for n := 0; n < total; n += batch {
		events := make([]state.Event, batch)
		for i := range events {
			events[i] = state.Event{Log: state.RefusalLog, Tally: "all", Data: padded(n + i)}
		}
		p.log(key("k"), events...)
	}
	kept := p.events(key("k"), state.RefusalLog)
	if len(kept) < state.LogLength || len(kept) == total {
		p.Fatalf("%d of %d events were kept", len(kept), total)
	}
	for i, e := range kept {
		if want := padded(total - len(kept) + i); !bytes.Equal(e.Data, want) {
			p.Fatalf("event %d is %s, want %s", i, e.Data, want)
		}
	}
	p.wantEvents(key("k"), state.RunLog, row{1, 1})
	p.wantTallies(key("k"), map[string]int{"all": total})
}

func racingEvents(p *place) {
	const clients = 20
	p.apply(key("k"), write(1))
	p.race(clients, func(store state.Store) error {
		_, err := state.UpdateOne(p.Context(), store, key("k"), always(state.Change{Events: []state.Event{tallied("busy")}}))
		return err
	})
	p.wantEvents(key("k"), state.RefusalLog, row{1, clients})
	p.wantTallies(key("k"), map[string]int{"busy": clients})
}

func eventsMakeNoRecord(p *place) {
	p.log(key("k"), tallied("busy"))
	p.wantData(key("k"), nil)
	p.wantTallies(key("k"), nil)
	p.wantAll(state.Keys)
	p.wantEvents(key("k"), state.RefusalLog)
}

func tallied(tally string) state.Event {
	return state.Event{Log: state.RefusalLog, Row: "row", Tally: tally, Data: numbered(1)}
}

func (p *place) wantTallies(ref state.Ref, want map[string]int) {
	p.Helper()
	if got := p.read(ref).Tallies(); !maps.Equal(got, want) {
		p.Fatalf("the tallies are %v, want %v", got, want)
	}
}

func talliesCount(p *place) {
	first := write(1)
	first.Events = []state.Event{tallied("busy"), tallied("busy-2"), tallied(""), tallied("busy")}
	p.apply(key("k"), first)
	p.apply(key("k"), write(2))
	for range 10 {
		p.log(key("k"), tallied("busy"))
	}
	want := map[string]int{"busy": 12, "busy-2": 1}
	p.wantTallies(key("k"), want)
	p.wantTallies(key("other"), nil)
	p.must(p.theirs.Each(p.Context(), state.Keys, func(snapshot state.Snapshot) error {
		if got := snapshot.Tallies(); !maps.Equal(got, want) {
			p.Errorf("Each shows the tallies %v, want %v", got, want)
		}
		return nil
	}))
	p.apply(key("k"), state.Change{Delete: true})
	p.apply(key("k"), write(3))
	p.wantTallies(key("k"), nil)
}

// wantSince takes, for the number in each record, the logs and numbers of its events.
func (p *place) wantSince(since time.Time, want map[int]string) {
	p.Helper()
	got := map[int]string{}
	p.must(p.theirs.EachWithEvents(p.Context(), state.Keys, since, func(snapshot state.Snapshot, events []state.Event) error {
		var words []string
		for _, e := range events {
			words = append(words, fmt.Sprintf("%s:%dx%d", e.Log, numberIn(e.Data), e.Count))
		}
		got[numberIn(snapshot.Data)] += strings.Join(words, " ")
		return snapshot.Err
	}))
	if !maps.Equal(got, want) {
		p.Fatalf("since %v the events are %v, want %v", since, got, want)
	}
}

func recentEvents(p *place) {
	p.fill(3)
	p.log(key("1"), event(state.RunLog, "", 1))
	p.log(key("2"), event(state.RunLog, "", 2), event(state.RefusalLog, "busy", 3))
	old := p.read(key("2")).Now
	p.await("the clock moves", func() bool { return p.read(key("2")).Now.Sub(old) > time.Millisecond })
	p.log(key("2"), event(state.RefusalLog, "busy", 4), event(state.RunLog, "", 5), event(state.RunLog, "", 6))

	p.wantSince(time.Time{}, map[int]string{0: "", 1: "runs:1x1", 2: "runs:2x1 runs:5x1 runs:6x1 refusals:3x2"})
	exactly := p.events(key("2"), state.RefusalLog)[0].LastAt
	p.wantSince(exactly, map[int]string{0: "", 1: "", 2: "runs:5x1 runs:6x1 refusals:3x2"})
	p.wantSince(exactly.Add(time.Hour), map[int]string{0: "", 1: "", 2: ""})

	enough, visits := errors.New("enough"), 0
	err := p.theirs.EachWithEvents(p.Context(), state.Keys, old, func(state.Snapshot, []state.Event) error {
		visits++
		return enough
	})
	if !errors.Is(err, enough) || visits != 1 {
		p.Errorf("EachWithEvents = %v after %d visits, want the error of the first", err, visits)
	}
}

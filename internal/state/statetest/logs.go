package statetest

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"guard/internal/state"
)

func logScenarios() []scenario {
	return []scenario{
		{"like events fold into a row", eventsFold},
		{"logs are capped apart", logsAreCapped},
		{"racing events all count", racingEvents},
		{"events alone make no record", eventsMakeNoRecord},
	}
}

// row is the number in an event's data, and its count.
type row struct{ number, count int }

func event(log state.Log, row string, n int) state.Event {
	return state.Event{Log: log, Row: row, Data: numbered(n)}
}

func (p *place) events(ref state.Ref, log state.Log) []state.Event {
	p.Helper()
	events, err := p.theirs.Events(p.Context(), ref, log)
	p.must(err)
	return events
}

func (p *place) wantEvents(ref state.Ref, log state.Log, want ...row) {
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
			events[i] = state.Event{Log: state.RefusalLog, Data: padded(n + i)}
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
}

func racingEvents(p *place) {
	const clients = 20
	p.apply(key("k"), write(1))
	p.race(clients, func(store state.Store) error {
		_, err := state.UpdateOne(p.Context(), store, key("k"), always(state.Change{Events: []state.Event{event(state.RefusalLog, "busy", 1)}}))
		return err
	})
	p.wantEvents(key("k"), state.RefusalLog, row{1, clients})
}

func eventsMakeNoRecord(p *place) {
	p.log(key("k"), event(state.RefusalLog, "busy", 1))
	p.wantData(key("k"), nil)
	p.wantAll(state.Keys)
	p.wantEvents(key("k"), state.RefusalLog)
}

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
		{"deleting drops logs and output", deleteDropsAll},
		{"output can be followed and appended to", outputIsFollowed},
		{"the tail of long output is exact", longOutput},
	}
}

// row is the number in an event's data, and its count.
type row struct{ number, count int }

func event(log state.Log, row string, n int) state.Event {
	return state.Event{Log: log, Row: row, Data: numbered(n)}
}

func (p *place) events(ref state.Ref, log state.Log) []state.Event {
	p.Helper()
	events, err := p.theirs.Events(ref, log)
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
		_, err := store.Update(key("k"), always(state.Change{Events: []state.Event{event(state.RefusalLog, "busy", 1)}}))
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

// output reads from offset to the end, and tells where what it returns begins.
func (p *place) output(id string, offset int64) (all []byte, start int64) {
	p.Helper()
	for start = offset; ; {
		data, at, err := p.theirs.ReadOutput(id, offset)
		p.must(err)
		if len(data) == 0 {
			return all, start
		}
		if at < offset {
			p.Fatalf("ReadOutput(%d) started at %d", offset, at)
		} else if at > offset {
			all, start = nil, at
		}
		all, offset = append(all, data...), at+int64(len(data))
	}
}

func (p *place) wantOutput(id string, offset int64, want string) {
	p.Helper()
	if got, start := p.output(id, offset); string(got) != want || start != offset {
		p.Fatalf("output from %d is %q at %d, want %q", offset, got, start, want)
	}
}

func (p *place) print(id string, text []byte) {
	p.Helper()
	file, finish, err := p.mine.OpenOutput(id)
	p.must(err)
	_, err = file.Write(text)
	p.must(err)
	p.must(finish())
}

func deleteDropsAll(p *place) {
	p.apply(job("j"), write(1))
	p.log(job("j"), event(state.RunLog, "", 1), event(state.RefusalLog, "busy", 1))
	p.print("j", []byte("old"))
	p.apply(job("j"), state.Change{Delete: true})
	p.wantOutput("j", 0, "")
	p.apply(job("j"), write(2))
	p.wantEvents(job("j"), state.RunLog)
	p.wantEvents(job("j"), state.RefusalLog)
	p.wantOutput("j", 0, "")
}

func outputIsFollowed(p *place) {
	p.wantOutput("j", 0, "")
	p.apply(job("j"), write(1))
	file, finish, err := p.mine.OpenOutput("j")
	p.must(err)
	_, err = file.WriteString("one\n")
	p.must(err)
	p.await("the output of a running job shows", func() bool {
		got, _ := p.output("j", 0)
		return string(got) == "one\n"
	})
	_, err = file.WriteString("\xff\x00")
	p.must(err)
	p.must(finish())
	p.wantOutput("j", 4, "\xff\x00")

	p.apply(job("j"), write(2))
	p.print("j", []byte("two"))
	p.wantOutput("j", 0, "one\n\xff\x00two")
	p.wantOutput("j", 9, "")
	p.wantOutput("j", 99, "")
}

func longOutput(p *place) {
	const leastKept = 1 << 20
	p.apply(job("j"), write(1))
	var all []byte
	// A store that keeps a tail has to trim after the second part, and to skip within the third.
	for _, size := range []int{700_001, 700_002, 2_500_003, 5} {
		from := len(all)
		for len(all) < from+size {
			all = fmt.Appendf(all, "%d\n", len(all))
		}
		p.print("j", all[from:])
		got, start := p.output("j", 0)
		if len(got) < min(len(all), leastKept) || !bytes.Equal(got, all[start:]) {
			p.Fatalf("of %d bytes, the %d from %d are too few or not the ones written", len(all), len(got), start)
		}
	}
}

package statetest

import (
	"bytes"
	"fmt"
	"slices"

	"guard/internal/state"
)

func outputScenarios() []scenario {
	return []scenario{
		{"deleting drops logs and outputs", deleteDropsAll},
		{"output can be followed and appended to", outputIsFollowed},
		{"outputs are apart", outputsAreApart},
		{"a chunk that is sent again adds nothing", chunksAreRepeated},
		{"a chunk that skips ahead drops what came before", chunkSkipsAhead},
		{"named outputs can be dropped", outputsAreDropped},
		{"output makes no record", outputMakesNoRecord},
		{"the tail of long output is exact", longOutput},
	}
}

func jobLog() state.Output           { return state.Output{Ref: job("j")} }
func named(name string) state.Output { return state.Output{Ref: key("k"), Name: name} }

// bothOutputs lists a job's log and a named output, which a store may keep in different ways.
func bothOutputs() []state.Output { return []state.Output{jobLog(), named("run-1")} }

// output reads from offset to the end, and tells where what it returns begins.
func (p *place) output(output state.Output, offset int64) (all []byte, start int64) {
	p.Helper()
	for start = offset; ; {
		data, at, err := p.theirs.ReadOutput(p.Context(), output, offset)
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

func (p *place) wantOutput(output state.Output, offset int64, want string) {
	p.Helper()
	if got, start := p.output(output, offset); string(got) != want || start != offset {
		p.Fatalf("output %q from %d is %q at %d, want %q", output.Name, offset, got, start, want)
	}
}

func (p *place) send(output state.Output, writer string, offset int, text string) {
	p.Helper()
	p.must(p.mine.AppendOutput(p.Context(), output, state.Chunk{Writer: writer, Offset: int64(offset), Data: []byte(text)}))
}

// print appends text as a new writer.
func (p *place) print(output state.Output, text string) {
	p.Helper()
	p.send(output, state.NewRunID(), 0, text)
}

func deleteDropsAll(p *place) {
	for _, output := range bothOutputs() {
		p.apply(output.Ref, write(1))
		p.log(output.Ref, event(state.RunLog, "", 1), event(state.RefusalLog, "busy", 1))
		p.print(output, "old")
		p.apply(output.Ref, state.Change{Delete: true})
		p.wantOutput(output, 0, "")
		p.apply(output.Ref, write(2))
		p.wantEvents(output.Ref, state.RunLog)
		p.wantEvents(output.Ref, state.RefusalLog)
		p.wantOutput(output, 0, "")
	}
}

func outputIsFollowed(p *place) {
	for _, output := range bothOutputs() {
		p.wantOutput(output, 0, "")
		p.apply(output.Ref, write(1))
		p.send(output, "a", 0, "one\n")
		p.wantOutput(output, 0, "one\n")
		p.send(output, "a", 4, "\xff\x00")
		p.wantOutput(output, 4, "\xff\x00")

		p.apply(output.Ref, write(2))
		p.send(output, "b", 0, "two")
		p.wantOutput(output, 0, "one\n\xff\x00two")
		p.wantOutput(output, 9, "")
		p.wantOutput(output, 99, "")
	}
}

func outputsAreApart(p *place) {
	outputs := []state.Output{
		jobLog(), {Ref: job("j"), Name: "a"}, {Ref: key("other"), Name: "a"},
		named("a"), named("a-1"), named("0"), named("start"), named("end"),
	}
	for n, output := range outputs {
		p.apply(output.Ref, write(1))
		p.send(output, "same", 0, fmt.Sprint(n))
	}
	for n, output := range outputs {
		p.wantOutput(output, 0, fmt.Sprint(n))
	}
}

func chunksAreRepeated(p *place) {
	for _, output := range bothOutputs() {
		p.apply(output.Ref, write(1))
		p.send(output, "a", 0, "abc")
		p.send(output, "a", 0, "abc")
		p.send(output, "a", 1, "bcde")
		p.send(output, "a", 0, "a")
		p.send(output, "a", 5, "f")
		p.wantOutput(output, 0, "abcdef")
	}
}

func chunkSkipsAhead(p *place) {
	const far = 5 << 30
	output := named("run-1")
	p.apply(output.Ref, write(1))
	p.send(output, "a", 0, "earlier")
	p.send(output, "b", 0, "abc")
	p.send(output, "b", far, "x")
	p.send(output, "b", far+1, "yz")
	if got, start := p.output(output, 0); string(got) != "xyz" || start != far+int64(len("earlier")) {
		p.Errorf("the output is %q at %d", got, start)
	}
	if data, _, err := p.theirs.ReadOutput(p.Context(), output, 0); err != nil || !bytes.HasPrefix(data, []byte("x")) {
		p.Errorf("the output begins with %q, %v", data, err)
	}
}

func outputsAreDropped(p *place) {
	p.apply(key("k"), write(1))
	for _, name := range []string{"a", "a-1", "b", "c"} {
		p.print(named(name), name)
	}
	for range 3 {
		p.print(named("a"), string(make([]byte, state.OutputCap/2)))
	}
	p.apply(key("k"), state.Change{DropOutputs: []string{"a", "missing"}})
	change := write(2)
	change.DropOutputs = []string{"b"}
	p.apply(key("k"), change)
	for name, want := range map[string]string{"a": "", "a-1": "a-1", "b": "", "c": "c"} {
		p.wantOutput(named(name), 0, want)
	}
	p.wantData(key("k"), numbered(2))
}

func outputMakesNoRecord(p *place) {
	for _, output := range bothOutputs() {
		p.print(output, "late")
		p.wantAll(output.Kind)
		p.apply(output.Ref, write(1))
		p.wantOutput(output, 0, "")
	}
}

func longOutput(p *place) {
	for _, output := range bothOutputs() {
		p.apply(output.Ref, write(1))
		var all, got []byte
		var start int64
		for _, size := range []int{700_001, 700_002, 2_500_003, 5} {
			sent := len(all)
			for len(all) < sent+size {
				all = fmt.Appendf(all, "%d\n", len(all))
			}
			for chunk := range slices.Chunk(all[sent:], state.OutputCap) {
				p.send(output, "a", sent, string(chunk))
				sent += len(chunk)
			}
			got, start = p.output(output, 0)
			if len(got) < min(len(all), state.OutputCap) || !bytes.Equal(got, all[start:]) {
				p.Fatalf("of %d bytes, the %d from %d are too few or not the ones written", len(all), len(got), start)
			}
		}
		// A job's log has no cap on files.
		if output.Name != "" && len(got) > 5*state.OutputCap/2 {
			p.Errorf("%d bytes were kept", len(got))
		}
	}
}

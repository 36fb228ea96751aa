package redisstore

import (
	"bytes"
	"slices"
	"sync"
	"testing"
	"time"

	"guard/internal/state"
	"guard/internal/testkit/redistest"
)

// Each script runs once in Lua 5.4, and the real server's Lua 5.1 must understand what it wrote.
func TestScriptsMeanTheSameInLua54(t *testing.T) {
	slow(t)
	t.Parallel()
	server, ctx := newServer(t), t.Context()
	url := redistest.NewLua54Proxy(t, server).URL()
	// A process for each script is slow on a busy machine.
	openPatient := func() *Store {
		s := open(t, url, longLease)
		s.router.silence = eventually
		return s
	}
	s, plain := openPatient(), open(t, server.URL(), longLease)

	var racers sync.WaitGroup
	for range 3 {
		racer := openPatient()
		racers.Go(func() { runOnce(t, racer) })
	}
	racers.Wait()
	run, _ := enter(t, s)
	renewed, err := s.call(ctx, script(renewScript, []string{kKey}, run.ID, "600000"))
	if err != nil || len(renewed) == 0 {
		t.Errorf("the renewal gave %q, %v", renewed, err)
	}
	refusal := state.Event{Log: state.RefusalLog, Row: "busy", Tally: "busy", Data: []byte("{}")}
	update(t, s, always(state.Change{Events: []state.Event{refusal, refusal}}))

	due, text := time.Now().Add(-time.Hour), bytes.Repeat([]byte("x"), outputPage+5)
	job := state.Change{Data: []byte("{}"), Keep: time.Hour, Enqueue: due, List: []state.Member{{List: "l", Job: "j"}}}
	must(t, second(state.UpdateOne(ctx, s, jobLog.Ref, always(job))))
	must(t, s.AppendOutput(ctx, jobLog, state.Chunk{Writer: "w", Data: text}))

	for _, reader := range []*Store{s, plain} {
		if got := read(t, reader); countIn(got) != 7 || !got.Present(run) || got.Tallies()["busy"] != 2 {
			t.Errorf("the record is %s with the tallies %v; present: %v", got.Data, got.Tallies(), got.Present(run))
		}
		if events, err := reader.Events(ctx, k, state.RefusalLog); err != nil || len(events) != 1 || events[0].Count != 2 {
			t.Errorf("the events are %v, %v", events, err)
		}
		if entries, _, err := reader.Due(ctx); err != nil || len(entries) != 1 || entries[0].Due.UnixMilli() != due.UnixMilli() {
			t.Errorf("due are %v, %v", entries, err)
		}
		if listed, err := reader.Listed(ctx, "l"); err != nil || !slices.Equal(listed, []string{"j"}) {
			t.Errorf("listed are %q, %v", listed, err)
		}
		if data, start, err := reader.ReadOutput(ctx, jobLog, outputPage+1); err != nil || string(data) != "xxxx" || start != outputPage+1 {
			t.Errorf("the output has %q at %d, %v", data, start, err)
		}
	}
	leave(t, s, run)
	if read(t, plain).Present(run) {
		t.Error("the run could not leave")
	}
}

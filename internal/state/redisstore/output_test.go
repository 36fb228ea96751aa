package redisstore

import (
	"bytes"
	"slices"
	"testing"

	"guard/internal/state"
)

const jobKey = "guard:{queue}:jobs:j"

var jobLog = state.Output{Ref: state.Ref{Kind: state.Jobs, Name: "j"}}

func openWithJob(t *testing.T, url string) *Store {
	t.Helper()
	s := open(t, url, longLease)
	_, err := state.UpdateOne(t.Context(), s, jobLog.Ref, increment)
	must(t, err)
	return s
}

func TestOutputIsAppendedOnce(t *testing.T) {
	t.Parallel()
	server, proxy := newProxied(t)
	s := openWithJob(t, proxy.URL())
	lost := proxy.DropReply("<one>")
	must(t, s.AppendOutput(t.Context(), jobLog, state.Chunk{Writer: "w", Data: []byte("<one>")}))
	receive(t, "the loss", lost)
	must(t, s.AppendOutput(t.Context(), jobLog, state.Chunk{Writer: "w", Offset: 5, Data: []byte("2")}))
	fields, err := server.Strings("HMGET", jobKey, "output:0", "output:start", "output:end", "writer:w")
	if want := []string{"<one>2", "0", "6", "6"}; err != nil || !slices.Equal(fields, want) {
		t.Errorf("the fields hold %q (%v), want %q", fields, err, want)
	}
}

func TestOutputIsCapped(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	s := openWithJob(t, server.URL())
	tail := bytes.Repeat([]byte("x"), state.OutputCap)
	for _, offset := range []int64{state.OutputCap / 2, 0, state.OutputCap / 2, 0, 0} {
		must(t, s.AppendOutput(t.Context(), jobLog, state.Chunk{Writer: state.NewRunID(), Offset: offset, Data: tail}))
	}
	_, start, err := s.ReadOutput(t.Context(), jobLog, 0)
	must(t, err)
	if size := do(t, server, "MEMORY", "USAGE", jobKey, "SAMPLES", "0"); start != 5*state.OutputCap || size > 3*state.OutputCap/2 {
		t.Errorf("the output starts at %d and takes %d bytes", start, size)
	}
}

func TestOutputOfAMissingJobLeavesNothing(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	must(t, open(t, server.URL(), longLease).AppendOutput(t.Context(), jobLog, state.Chunk{Writer: "w", Data: []byte("late")}))
	if keys := do(t, server, "DBSIZE"); keys != 0 {
		t.Errorf("%d keys are left", keys)
	}
}

func TestOutputThatCannotBeSentIsReported(t *testing.T) {
	slow(t)
	t.Parallel()
	server := newServer(t)
	s := openWithJob(t, server.URL())
	server.Kill()
	wantOutage(t, s.AppendOutput(t.Context(), jobLog, state.Chunk{Writer: "w", Data: []byte("lost")}), server.Address())
}

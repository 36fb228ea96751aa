package output

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"guard/internal/state"
	"guard/internal/testkit/memstore"
)

// bench is a log and a reader of one output, on fake time.
type bench struct {
	*testing.T
	store  *memstore.Store
	log    *Log
	reader *Reader
	// read is all that the reader gave, with a mark where it skipped.
	read bytes.Buffer
}

func onBench(t *testing.T, test func(*bench)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		b, output := &bench{T: t, store: memstore.New()}, state.Output{Ref: state.Ref{Kind: state.Jobs, Name: "j"}}
		_, err := state.UpdateOne(t.Context(), b.store, output.Ref, func(state.Snapshot) (state.Change, error) {
			return state.Change{Data: []byte("{}"), Keep: state.Forever}, nil
		})
		b.must(err)
		b.log = NewLog(b.store, output)
		defer b.log.Close(t.Context())
		b.reader = &Reader{Store: b.store, Output: output, Skipped: func(count int64) { fmt.Fprintf(&b.read, "[%d skipped]", count) }}
		test(b)
	})
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) print(text string) {
	if n, err := io.WriteString(b.log, text); n != len(text) || err != nil {
		b.Errorf("wrote %d of %d bytes: %v", n, len(text), err)
	}
}

func (b *bench) wantRead(want string) {
	b.Helper()
	b.must(b.reader.Copy(b.Context(), &b.read))
	if got := b.read.String(); got != want {
		b.Fatalf("read %d bytes, %.40q, want %d, %.40q", len(got), got, len(want), want)
	}
}

func TestLogIsSentAsItGrowsAndTheRestAtClose(t *testing.T) {
	onBench(t, func(b *bench) {
		b.print("one ")
		time.Sleep(sendInterval + time.Millisecond)
		b.wantRead("one ")
		b.print("two")
		b.wantRead("one ")
		b.must(b.log.Close(b.Context()))
		b.wantRead("one two")
	})
}

func TestLogLosesNothingToAnOutageThatEnds(t *testing.T) {
	onBench(t, func(b *bench) {
		b.store.SetUnavailable(true)
		b.print("one ")
		time.Sleep(time.Minute)
		b.print("two")
		b.store.SetUnavailable(false)
		time.Sleep(time.Second)
		b.wantRead("one two")
	})
}

func TestCloseReportsWhatWasNeverSent(t *testing.T) {
	onBench(t, func(b *bench) {
		b.store.SetUnavailable(true)
		b.print("one")
		if err := b.log.Close(b.Context()); !errors.Is(err, state.ErrUnavailable) {
			b.Errorf("Close = %v", err)
		}
	})
}

func TestFloodKeepsItsExactTailAndTheReaderCountsTheRest(t *testing.T) {
	onBench(t, func(b *bench) {
		b.print("head")
		time.Sleep(time.Second)
		b.wantRead("head")
		var flood strings.Builder
		for n := 0; flood.Len() < 5*state.OutputCap; n++ {
			piece := strings.Repeat(fmt.Sprintln(n), 5000)
			flood.WriteString(piece)
			b.print(piece)
		}
		b.must(b.log.Close(b.Context()))
		if held := cap(b.log.ring) + cap(b.log.sending.Data); held > state.OutputCap+2*maxChunk {
			b.Errorf("the log holds %d bytes", held)
		}
		skipped := flood.Len() - state.OutputCap
		b.wantRead(fmt.Sprintf("head[%d skipped]%s", skipped, flood.String()[skipped:]))
	})
}

func TestFollowGoesThroughAnOutageAndGetsTheLastWords(t *testing.T) {
	onBench(t, func(b *bench) {
		b.must(b.reader.Follow(b.Context(), &b.read, func() error {
			b.print("one ")
			time.Sleep(time.Second)
			b.store.SetUnavailable(true)
			time.Sleep(time.Second + followInterval/2)
			b.store.SetUnavailable(false)
			b.print("two")
			return b.log.Close(b.Context())
		}))
		if b.read.String() != "one two" {
			b.Errorf("followed %q", &b.read)
		}
	})
}

func TestFollowEndsWithTheFaultOfItsWaitOrItsWriter(t *testing.T) {
	onBench(t, func(b *bench) {
		gone := errors.New("the job is gone")
		if err := b.reader.Follow(b.Context(), &b.read, func() error { return gone }); !errors.Is(err, gone) {
			b.Errorf("Follow = %v, want %v", err, gone)
		}
		reader, writer := io.Pipe()
		b.must(reader.Close())
		b.print("one")
		err := b.reader.Follow(b.Context(), writer, func() error {
			<-b.Context().Done()
			return nil
		})
		if !errors.Is(err, io.ErrClosedPipe) {
			b.Errorf("Follow = %v, want %v", err, io.ErrClosedPipe)
		}
	})
}

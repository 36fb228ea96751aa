// Package output is what becomes of a command's output when it does not go straight to the caller:
// it is held until the run fails, or logged in the store, from where it can be followed.
package output

import (
	"context"
	"sync"
	"time"

	"guard/internal/state"
)

const (
	// sendInterval is how often a Log is sent to the store.
	sendInterval = 200 * time.Millisecond
	// maxChunk is small because the renewal of a lease may have to wait behind a chunk, on a slow link.
	maxChunk = 128 << 10
)

// Log sends the end of what is written to it to a store. A write only copies to memory,
// so a full disk or a slow server never holds up the command.
type Log struct {
	Tail
	store  state.Outputs
	output state.Output
	stop   context.CancelFunc
	sender sync.WaitGroup

	// sending is reused for each chunk, so that a flood makes no garbage.
	sending state.Chunk
	sent    int64
}

// NewLog starts sending. Close sends the rest.
func NewLog(store state.Outputs, output state.Output) *Log {
	ctx, stop := context.WithCancel(context.Background())
	l := &Log{store: store, output: output, stop: stop, sending: state.Chunk{Writer: state.NewRunID()}}
	l.sender.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(sendInterval):
				// What fails now is sent next time, and Close reports what never was.
				_ = l.send(ctx)
			}
		}
	})
	return l
}

// takeUnsent fills the chunk with the first bytes before end that the ring has and the store lacks, and reports whether there are any.
func (l *Log) takeUnsent(end int64) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	offset := max(l.sent, l.written-state.OutputCap)
	length := int(min(min(end, l.written)-offset, maxChunk))
	if length <= 0 {
		return false
	}
	l.sending.Offset, l.sending.Data = offset, l.read(l.sending.Data, offset, length)
	return true
}

// send leaves what is written meanwhile for the next time, or a flood would keep the store busy.
func (l *Log) send(ctx context.Context) error {
	l.mutex.Lock()
	end := l.written
	l.mutex.Unlock()
	for l.takeUnsent(end) {
		if err := l.store.AppendOutput(ctx, l.output, l.sending); err != nil {
			return err
		}
		l.sent = l.sending.Offset + int64(len(l.sending.Data))
	}
	return nil
}

// Close returns once the store has all that it is to keep, or with the reason why it has not.
func (l *Log) Close(ctx context.Context) error {
	l.stop()
	l.sender.Wait()
	return l.send(ctx)
}

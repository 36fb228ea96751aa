// Package output is what becomes of a command's output when it does not go straight to the caller:
// it is held until the run fails, or logged in the store, from where it can be followed.
package output

import (
	"context"
	"sync"
	"time"

	"guard/internal/state"
)

// sendInterval is how often a Log is sent to the store.
const sendInterval = 200 * time.Millisecond

// Log sends the end of what is written to it to a store. A write only copies to memory,
// so a full disk or a slow server never holds up the command.
type Log struct {
	store  state.Outputs
	output state.Output
	stop   context.CancelFunc
	sender sync.WaitGroup

	mutex sync.Mutex
	// unsent is the end of the output, which the store does not have yet.
	unsent state.Chunk
}

// NewLog starts sending. Close sends the rest.
func NewLog(store state.Outputs, output state.Output) *Log {
	ctx, stop := context.WithCancel(context.Background())
	l := &Log{store: store, output: output, stop: stop, unsent: state.Chunk{Writer: state.NewRunID()}}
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

// Write never fails.
func (l *Log) Write(data []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	// Cutting only at twice the cap moves each byte once more at most.
	if len(l.unsent.Data)+len(data) > 2*state.OutputCap {
		l.dropUpTo(l.unsent.Offset + int64(len(l.unsent.Data)-state.OutputCap))
	}
	l.unsent.Data = append(l.unsent.Data, data...)
	return len(data), nil
}

func (l *Log) dropUpTo(offset int64) {
	if excess := offset - l.unsent.Offset; excess > 0 {
		l.unsent.Offset, l.unsent.Data = offset, append(l.unsent.Data[:0], l.unsent.Data[excess:]...)
	}
}

func (l *Log) send(ctx context.Context) error {
	l.mutex.Lock()
	l.dropUpTo(l.unsent.Offset + int64(len(l.unsent.Data)-state.OutputCap))
	chunk := l.unsent
	chunk.Data = append([]byte(nil), chunk.Data...)
	l.mutex.Unlock()
	if len(chunk.Data) == 0 {
		return nil
	}
	if err := l.store.AppendOutput(ctx, l.output, chunk); err != nil {
		return err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.dropUpTo(chunk.Offset + int64(len(chunk.Data)))
	return nil
}

// Close returns once the store has all that it is to keep, or with the reason why it has not.
func (l *Log) Close(ctx context.Context) error {
	l.stop()
	l.sender.Wait()
	return l.send(ctx)
}

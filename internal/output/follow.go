package output

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

// followInterval is how often Follow looks for more.
const followInterval = 100 * time.Millisecond

// Reader copies an output from a store.
type Reader struct {
	Store  state.Outputs
	Output state.Output
	// Skipped is told how many bytes were not kept, at the place where they are missing.
	Skipped func(count int64)

	offset int64
}

// Copy writes all that the store has beyond what was copied before.
func (r *Reader) Copy(ctx context.Context, to io.Writer) error {
	for {
		data, start, err := r.Store.ReadOutput(ctx, r.Output, r.offset)
		if err != nil {
			return err
		}
		if start > r.offset {
			r.Skipped(start - r.offset)
		}
		r.offset = start + int64(len(data))
		if _, err := to.Write(data); err != nil || len(data) == 0 {
			return err
		}
	}
}

// Follow copies until awaitEnd has returned. It goes on through an outage, of which awaitEnd should warn.
// It also ends once the reader of a pipe has left, in the way that a write to that pipe does.
func (r *Reader) Follow(ctx context.Context, to io.Writer, awaitEnd func() error) error {
	ended := make(chan error, 1)
	go func() { ended <- awaitEnd() }()
	for {
		if err := r.Copy(ctx, to); err != nil && !errors.Is(err, state.ErrUnavailable) {
			return err
		}
		if isAbandoned(to) {
			_, err := io.WriteString(to, "\n")
			return err
		}
		select {
		case err := <-ended:
			if err != nil {
				return err
			}
			return r.Copy(ctx, to)
		case <-time.After(followInterval):
		}
	}
}

func isAbandoned(to io.Writer) bool {
	file, isFile := to.(*os.File)
	if !isFile {
		return false
	}
	polled := []unix.PollFd{{Fd: int32(file.Fd()), Events: unix.POLLOUT}}
	_, _ = unix.Poll(polled, 0)
	return polled[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}

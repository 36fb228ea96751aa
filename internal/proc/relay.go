package proc

import (
	"cmp"
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// relay carries a child's stdout and stderr through one pipe into a file. Given the file itself, a
// script's "echo >/dev/stderr" would open it anew on Linux, and empty it.
type relay struct {
	// source and input are the pipe's ends. Guard holds input until close, so source cannot end before.
	source, input *os.File
	sink          *os.File
	// standby takes over the copying if guard dies, or leaves a daemon that still holds the pipe.
	standby *companion

	mutex  sync.Mutex
	buffer []byte
	closed bool
	err    error
}

// The standby may last as long as a daemon, so it lets go of the caller's directory and descriptors.
// Its second cat keeps a full disk from becoming a broken pipe.
const standbyScript = `cd /; read -r line <&2 || cat || cat >/dev/null`

// How long a filter that outlives the command, as in "exec > >(tee log)", has to finish. A daemon costs all of it.
const (
	lingerAfterSuccess = 100 * time.Millisecond
	lingerAfterFailure = time.Second
)

// maxPipeSize is the most that Linux lets an ordinary user's pipe hold.
const maxPipeSize = 1 << 20

func (c *Child) startRelay(sink *os.File) error {
	source, input, err := blockingPipe()
	if err != nil {
		return err
	}
	r := &relay{source: source, input: input, sink: sink, buffer: make([]byte, 64<<10)}
	r.standby = c.startCompanion(companionSetup{
		name: "guard-output", script: standbyScript, ownGroup: true, sealed: true, streams: []uintptr{source.Fd(), sink.Fd()},
	})
	c.relay, c.setup.Streams[1], c.setup.Streams[2] = r, input, input
	go r.copy()
	return nil
}

// blockingPipe is not os.Pipe, whose ends are non-blocking, as no command expects.
func blockingPipe() (source, input *os.File, err error) {
	var ends [2]int
	if err := unix.Pipe(ends[:]); err != nil {
		return nil, nil, err
	}
	unix.CloseOnExec(ends[0])
	unix.CloseOnExec(ends[1])
	return os.NewFile(uintptr(ends[0]), "pipe"), os.NewFile(uintptr(ends[1]), "pipe"), nil
}

func (r *relay) copy() {
	defer r.source.Close()
	for closed := false; !closed; {
		r.isReadable(-1)
		r.mutex.Lock()
		if closed = r.closed; !closed {
			r.drain()
		}
		r.mutex.Unlock()
	}
}

func (r *relay) isReadable(timeoutMilliseconds int) bool {
	for {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(r.source.Fd()), Events: unix.POLLIN}}, timeoutMilliseconds)
		if !errors.Is(err, unix.EINTR) {
			return ready > 0
		}
	}
}

// drain copies what is in the pipe, and reports whether its last writer has gone.
// It stops after one pipeful, since a daemon may write for ever.
func (r *relay) drain() (ended bool) {
	for copied := 0; copied <= maxPipeSize && r.isReadable(0); {
		n, err := r.source.Read(r.buffer)
		if err != nil {
			return true
		}
		_, err = r.sink.Write(r.buffer[:n])
		copied, r.err = copied+n, cmp.Or(r.err, err)
	}
	return false
}

// close returns once all that was written so far is in the file, or with the reason why some is not.
func (r *relay) close(linger time.Duration) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.closed = true
	_ = r.input.Close()
	ended := r.drain()
	for deadline := time.Now().Add(linger); !ended && time.Now().Before(deadline); ended = r.drain() {
		r.isReadable(int(max(time.Until(deadline).Milliseconds(), 1)))
	}
	switch {
	case r.standby == nil:
	case ended:
		r.standby.dismiss()
	default:
		_ = unix.Close(r.standby.socket)
	}
	return r.err
}

package proc

import (
	"cmp"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Relay sends the chosen streams of a child through one pipe, which keeps their order. Given a file itself,
// a script's "echo >/dev/stderr" would open it anew on Linux, and empty it.
type Relay struct {
	Stdout, Stderr bool
	// To gets the output until Wait returns. While it is slow the child has to wait.
	To io.Writer
	// Copies get all the output until Wait returns. They must not block or fail.
	Copies []io.Writer
	// Failed, if set, is told of the first write to To that fails. If it answers true, the child's pipe is closed.
	// Otherwise the child does not notice.
	Failed func(error) (closePipe bool)
	// Later gets what is written after guard has died, or by a process that outlives the child. If it is nil, that is dropped.
	Later *os.File
	// Outlived, if set, is called if Wait leaves a process that still holds the pipe.
	// Nothing more is read from the pipe until handOver has said whether Later is to get it.
	Outlived func(handOver func(toLater bool))
}

// ErrStalled is output that was dropped because guard had to end before its reader took it.
var ErrStalled = errors.New("its reader had stalled")

// relay is a Relay at work.
type relay struct {
	Relay
	// source and input are the pipe's ends. Guard holds input until close, so source cannot end before.
	source, input *os.File
	// standby takes over the copying if guard dies, or leaves a daemon that still holds the pipe.
	standby *companion
	// abandoned is closed when guard can wait no longer for To.
	abandoned <-chan struct{}

	mutex   sync.Mutex
	buffer  []byte
	closed  bool
	stalled bool
	// broken is set once source has been closed under the child.
	broken bool
	// idle holds the first error of the writes to To, or nil. It is empty while a write is under way.
	idle chan error
}

// A standby may last as long as a daemon, so it lets go of the caller's directory and descriptors.
// The last cat keeps a full disk or a closed reader from becoming the child's broken pipe.
// An empty line ends a standby, and any other has it drop the output.
const (
	copyingStandby    = `cd /; read -r drop <&2 || cat || drop=1; [ -z "$drop" ] || exec cat >/dev/null`
	discardingStandby = `cd /; read -r drop <&2 && [ -z "$drop" ] || exec cat >/dev/null`
)

func (c *Child) startRelay(wanted Relay) error {
	source, input, err := blockingPipe()
	if err != nil {
		return err
	}
	r := &relay{Relay: wanted, source: source, input: input, abandoned: c.outputAbandoned, buffer: make([]byte, 64<<10), idle: make(chan error, 1)}
	r.idle <- nil
	standby := companionSetup{name: "guard-output", script: discardingStandby, ownGroup: true, sealed: true, streams: []uintptr{source.Fd()}}
	if r.Later != nil {
		standby.script, standby.streams = copyingStandby, append(standby.streams, r.Later.Fd())
	}
	if r.Stdout {
		c.setup.Streams[1] = input
	}
	if r.Stderr {
		c.setup.Streams[2] = input
	}
	c.relays = append(c.relays, r)
	r.standby, err = c.startCompanion(standby)
	go r.copy()
	return err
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

// floodSize is the output after which a relay's pipe is enlarged, so that its two ends wait less for each other.
// Most commands never get there, and a user may have only so many large pipes.
const floodSize = 4 << 20

// copy runs until close takes over. It waits for output, and for the reader, without the mutex, since nothing can wake it from those.
func (r *relay) copy() {
	defer r.source.Close()
	for copied := 0; ; {
		r.isReadable(-1)
		r.mutex.Lock()
		if r.closed {
			r.mutex.Unlock()
			return
		}
		data, _ := r.read()
		earlier := <-r.idle
		r.mutex.Unlock()
		if closePipe := r.deliver(data, earlier); closePipe {
			r.breakPipe()
			return
		}
		if copied < floodSize && copied+len(data) >= floodSize {
			growPipe(r.source)
		}
		copied += len(data)
	}
}

// pollPause paces the looks at a pipe while poll fails, as it does if memory is short or the limit on descriptors is 0.
const pollPause = 10 * time.Millisecond

// isReadable reports whether a read would not block. With a timeout below zero, it waits until that is so.
func (r *relay) isReadable(timeoutMilliseconds int) bool {
	fd := int(r.source.Fd())
	for {
		switch ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, timeoutMilliseconds); {
		case err == nil:
			return ready > 0
		case errors.Is(err, unix.EINTR):
		case UnreadBytes(fd) > 0:
			return true
		default:
			time.Sleep(pollPause)
			if timeoutMilliseconds >= 0 {
				return false
			}
		}
	}
}

// read gives the copies what one read finds. Its error means that the pipe's last writer has gone.
func (r *relay) read() ([]byte, error) {
	n, err := r.source.Read(r.buffer)
	for _, to := range r.Copies {
		_, _ = to.Write(r.buffer[:n])
	}
	return r.buffer[:n], err
}

// deliver writes to To. Its caller has emptied idle, which held the earlier error.
func (r *relay) deliver(data []byte, earlier error) (closePipe bool) {
	_, err := r.To.Write(data)
	closePipe = err != nil && earlier == nil && r.Failed != nil && r.Failed(err)
	r.idle <- cmp.Or(earlier, err)
	return closePipe
}

// breakPipe ends the standby, which is the pipe's only other reader.
func (r *relay) breakPipe() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.broken = true; !r.closed && r.standby != nil {
		_, _ = unix.Write(r.standby.socket, []byte("\n"))
	}
}

// awaitDelivery returns when no write is under way, or guard can wait no longer. A write that blocks cannot be cancelled, only left behind.
func (r *relay) awaitDelivery() {
	if r.stalled {
		return
	}
	select {
	case err := <-r.idle:
		r.idle <- err
	case <-r.abandoned:
		// On a busy machine the time can run out with no write under way.
		if r.stalled = len(r.idle) == 0; r.stalled {
			r.buffer = make([]byte, len(r.buffer))
		}
	}
}

// drain copies what is in the pipe now, as a daemon may write for ever, and reports whether its last writer has gone.
func (r *relay) drain() (ended bool) {
	r.awaitDelivery()
	unread := UnreadBytes(int(r.source.Fd()))
	for unread >= 0 && r.isReadable(0) {
		data, err := r.read()
		if err != nil {
			return true
		}
		if !r.stalled {
			go r.deliver(data, <-r.idle)
			r.awaitDelivery()
		}
		unread -= len(data)
	}
	return false
}

// close returns once all that was written so far has been passed on, or with the reason why some was not.
// Writers that outlive the child have the linger to finish, and are then left to the standby.
func (r *relay) close(linger time.Duration) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.closed = true
	_ = r.input.Close()
	ended := r.broken || r.drain()
	for deadline := time.Now().Add(linger); !ended && time.Now().Before(deadline); ended = r.drain() {
		r.isReadable(int(max(time.Until(deadline).Milliseconds(), 1)))
	}
	switch {
	case ended && r.standby != nil:
		r.standby.dismiss()
	case ended:
	case r.Outlived != nil:
		r.Outlived(r.handOver)
	default:
		r.handOver(true)
	}
	if r.stalled {
		return ErrStalled
	}
	return <-r.idle
}

func (r *relay) handOver(toLater bool) {
	if r.standby == nil {
		return
	}
	if !toLater {
		_, _ = unix.Write(r.standby.socket, []byte("drop\n"))
	}
	_ = unix.Close(r.standby.socket)
}

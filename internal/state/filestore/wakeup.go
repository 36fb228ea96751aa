package filestore

import (
	"context"
	"errors"
	"os"
	"runtime"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

const wakeupSuffix = ".bell"

// listener reads the FIFO beside a presence. Any byte written to it is a wakeup.
type listener struct {
	fifo    *os.File
	wakeups chan struct{}
	closed  atomic.Bool
}

func (p *presence) Wakeups(context.Context) (<-chan struct{}, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.listener != nil {
		return p.listener.wakeups, nil
	} else if p.closed {
		// A FIFO made now would be left behind.
		return nil, os.ErrClosed
	}
	runs, err := p.store.open(p.kind, create, runsDir(p.kind))
	if err != nil {
		return nil, err
	}
	defer runs.close()
	name := presenceName(p.hash, p.id) + wakeupSuffix
	if err := makeFIFO(runs, name); err != nil {
		return nil, runs.fault("create", name, err)
	}
	// The FIFO is opened for writing too, so that reading it never meets an end of file.
	fd, err := runs.openFile(name, unix.O_RDWR)
	if err != nil {
		return nil, err
	}
	// A non-blocking file is read through Go's poller, with no thread. Go does not poll FIFOs on macOS.
	if err := errors.Join(runs.access.apply(fd, 0o600), unix.SetNonblock(fd, runtime.GOOS == "linux")); err != nil {
		_ = unix.Close(fd)
		return nil, runs.fault("set up", name, err)
	}
	p.listener = &listener{fifo: os.NewFile(uintptr(fd), name), wakeups: make(chan struct{}, 1)}
	go p.listener.listen()
	return p.listener.wakeups, nil
}

func (l *listener) listen() {
	defer l.fifo.Close()
	var buffer [256]byte
	for {
		if _, err := l.fifo.Read(buffer[:]); err != nil || l.closed.Load() {
			return
		}
		select {
		case l.wakeups <- struct{}{}:
		default:
		}
	}
}

// close ends the read with a byte, since closing the file would not interrupt it on macOS.
func (l *listener) close() {
	l.closed.Store(true)
	_, _ = l.fifo.Write([]byte{0})
}

// Wake implements state.Presences.
func (s *Store) Wake(_ context.Context, ref state.Ref, id string) error {
	runs, err := s.openRuns(ref.Kind, id)
	if err != nil {
		return ignoreMissing(err)
	}
	defer runs.close()
	fd, err := runs.openFile(presenceName(hashOf(ref), id)+wakeupSuffix, unix.O_RDWR)
	if err != nil {
		return ignoreMissing(err)
	}
	defer unix.Close(fd)
	// This fails only when the FIFO is full of wakeups already.
	_, _ = unix.Write(fd, []byte{0})
	return nil
}

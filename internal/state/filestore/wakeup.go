package filestore

import (
	"errors"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

const wakeupSuffix = ".bell"

// listener is a FIFO beside a presence. It is read by a blocked thread, as macOS cannot poll a FIFO.
type listener struct {
	fd      int
	wakeups chan struct{}
	closed  atomic.Bool
	done    chan struct{}
}

func (p *presence) Wakeups() (<-chan struct{}, error) {
	if p.listener != nil {
		return p.listener.wakeups, nil
	}
	runs, err := p.store.open(p.kind, create, runsDir)
	if err != nil {
		return nil, err
	}
	defer runs.close()
	name := presenceName(p.hash, p.id) + wakeupSuffix
	if err := makeFIFO(runs, name); err != nil {
		return nil, runs.fault("create", name, err)
	}
	// Being a writer too, the reader never sees the end of the file.
	fd, err := runs.openFile(name, unix.O_RDWR)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(runs.access.apply(fd, 0o600), unix.SetNonblock(fd, false)); err != nil {
		_ = unix.Close(fd)
		return nil, runs.fault("set up", name, err)
	}
	p.listener = &listener{fd: fd, wakeups: make(chan struct{}, 1), done: make(chan struct{})}
	go p.listener.listen()
	return p.listener.wakeups, nil
}

func (b *listener) listen() {
	defer close(b.done)
	var buffer [256]byte
	for {
		_, err := unix.Read(b.fd, buffer[:])
		if b.closed.Load() || err != nil && !errors.Is(err, unix.EINTR) {
			return
		}
		select {
		case b.wakeups <- struct{}{}:
		default:
		}
	}
}

func (b *listener) close() {
	b.closed.Store(true)
	_, _ = unix.Write(b.fd, []byte{0})
	go func() {
		<-b.done
		_ = unix.Close(b.fd)
	}()
}

// Wake implements state.Presences.
func (s *Store) Wake(ref state.Ref, id string) error {
	if !state.ValidID(id) {
		return nil
	}
	runs, err := s.open(ref.Kind, existing, runsDir)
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

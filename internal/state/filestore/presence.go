package filestore

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
	"guard/internal/state"
)

const runsDir = "runs"

// presence is an flock on the run's own file, which lists its guard and its command, a line each.
type presence struct {
	store *Store
	kind  state.Kind
	hash  string
	id    string
	file  *os.File
	// length is where the command's line goes.
	length   int64
	listener *listener
	once     sync.Once
}

func presenceName(hash, id string) string { return hash + "." + id }

func identityLine(id pid.Identity) []byte {
	return fmt.Appendf(nil, "%d %d %q\n", id.PID, id.Start, id.Realm)
}

func parseIdentities(data []byte) (guard, command pid.Identity) {
	lines := strings.Split(string(data), "\n")
	for i, id := range []*pid.Identity{&guard, &command} {
		if i < len(lines)-1 {
			if _, err := fmt.Sscanf(lines[i], "%d %d %q", &id.PID, &id.Start, &id.Realm); err != nil {
				*id = pid.Identity{}
			}
		}
	}
	return guard, command
}

func (s *Store) enter(r *record, run state.Run) (*presence, error) {
	runs, err := r.area.sub(create, runsDir)
	if err != nil {
		return nil, err
	}
	defer runs.close()
	name := presenceName(r.hash, run.ID)
	fd, err := runs.createFile(name, unix.O_RDWR)
	if err != nil {
		return nil, err
	}
	var line []byte
	if run.Guard.PID != 0 {
		line = identityLine(run.Guard)
	}
	// Blocking mode keeps the file out of Go's poller.
	err = errors.Join(unix.SetNonblock(fd, false), lockFD(fd, unix.LOCK_EX), writeAt(fd, 0, line))
	p := &presence{store: s, kind: r.kind, hash: r.hash, id: run.ID, file: os.NewFile(uintptr(fd), name), length: int64(len(line))}
	if err != nil {
		p.Close()
		return nil, runs.fault("write", name, err)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.held[run.ID] = p
	return p, nil
}

func lockFD(fd, how int) error {
	for {
		if err := unix.Flock(fd, how); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// leave ends a presence, whether it is this process's own or a dead run's.
func (s *Store) leave(r *record, id string) {
	s.mutex.Lock()
	own := s.held[id]
	s.mutex.Unlock()
	if own != nil {
		own.Close()
	} else {
		s.removePresence(r.kind, r.hash, id)
	}
}

func (s *Store) removePresence(kind state.Kind, hash, id string) {
	if !state.ValidID(id) {
		return
	}
	if runs, err := s.open(kind, existing, runsDir); err == nil {
		runs.remove(presenceName(hash, id) + wakeupSuffix)
		runs.remove(presenceName(hash, id))
		runs.close()
	}
}

func (p *presence) Descriptor() *os.File { return p.file }

func (p *presence) Lost() <-chan time.Time { return nil }

func (p *presence) Attach(command pid.Identity) {
	// If this fails, the lock and the mark in the command's environment still stand.
	_, _ = p.file.WriteAt(identityLine(command), p.length)
}

func (p *presence) Close() {
	p.once.Do(func() {
		p.store.removePresence(p.kind, p.hash, p.id)
		// Unlike closing, unlocking also frees the copy that a daemon may have kept.
		_ = unix.Flock(int(p.file.Fd()), unix.LOCK_UN)
		_ = p.file.Close()
		if p.listener != nil {
			p.listener.close()
		}
		p.store.mutex.Lock()
		defer p.store.mutex.Unlock()
		delete(p.store.held, p.id)
	})
}

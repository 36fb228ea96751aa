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

// runsDir holds the presences of a kind. Those of pauses lie apart, as a prune of keys does not lock their shards.
func runsDir(kind state.Kind) string {
	if kind == state.Pauses {
		return "runs-pauses"
	}
	return "runs"
}

// presence is an flock on the run's own file. Its first line is the guard, and then a tab and the note
// if there is one. Its second line is the command. Any of them may be empty.
type presence struct {
	store *Store
	kind  state.Kind
	hash  string
	id    string
	guard pid.Identity
	file  *os.File
	// length is that of the file.
	length int64

	// mutex guards the rest, since a run may end just as it begins to listen.
	mutex    sync.Mutex
	listener *listener
	closed   bool
}

func presenceName(hash, id string) string { return hash + "." + id }

func formatIdentity(id pid.Identity) string {
	if id.PID == 0 {
		return ""
	}
	return fmt.Sprintf("%d %d %q", id.PID, id.Start, id.Realm)
}

func parseIdentity(line string) (id pid.Identity) {
	if _, err := fmt.Sscanf(line, "%d %d %q", &id.PID, &id.Start, &id.Realm); err != nil {
		return pid.Identity{}
	}
	return id
}

// parsePresence ignores a line that has no end, since it was cut short.
func parsePresence(id string, data []byte) state.Occupant {
	var lines [2]string
	all := strings.Split(string(data), "\n")
	copy(lines[:], all[:len(all)-1])
	guard, note, hasNote := strings.Cut(lines[0], "\t")
	run := state.Occupant{ID: id, Guard: parseIdentity(guard), Command: parseIdentity(lines[1])}
	if hasNote {
		run.Note = []byte(note)
	}
	return run
}

func (p *presence) write(command pid.Identity, note []byte) error {
	first := strings.TrimSuffix(formatIdentity(p.guard)+"\t"+string(note), "\t")
	text := strings.TrimRight(first+"\n"+formatIdentity(command), "\n")
	// A waiter with no note has an empty file, which needs no space on the disk.
	if text != "" {
		text += "\n"
	}
	data := padTo(p.length, []byte(text), "\n")
	p.length = int64(len(data))
	_, err := p.file.WriteAt(data, 0)
	return errors.Unwrap(err) // The caller names the file.
}

func (s *Store) enter(r *record, run state.Occupant) (*presence, error) {
	runs, err := r.area.sub(create, runsDir(r.kind))
	if err != nil {
		return nil, err
	}
	defer runs.close()
	name := presenceName(r.hash, run.ID)
	fd, err := runs.createFile(name, unix.O_RDWR)
	if err != nil {
		return nil, err
	}
	// Blocking mode keeps the file out of Go's poller.
	err = errors.Join(unix.SetNonblock(fd, false), lockFD(fd, unix.LOCK_EX))
	p := &presence{store: s, kind: r.kind, hash: r.hash, id: run.ID, guard: run.Guard, file: os.NewFile(uintptr(fd), name)}
	if err := errors.Join(err, p.write(run.Command, run.Note)); err != nil {
		p.Close()
		return nil, runs.fault("write", name, err)
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.held[name] = p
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
	own := s.held[presenceName(r.hash, id)]
	s.mutex.Unlock()
	if own != nil {
		own.Close()
	} else {
		s.removePresence(r.kind, r.hash, id)
	}
}

func (s *Store) removePresence(kind state.Kind, hash, id string) {
	if runs, err := s.openRuns(kind, id); err == nil {
		runs.remove(presenceName(hash, id) + wakeupSuffix)
		runs.remove(presenceName(hash, id))
		runs.close()
	}
}

func (p *presence) Descriptor() *os.File { return p.file }

func (p *presence) Lost() <-chan time.Time { return nil }

func (p *presence) Attach(command pid.Identity, note []byte) {
	// If this fails, the command is still found by its copy of the lock, or by the run's id in its environment.
	_ = p.write(command, note)
}

func (p *presence) Close() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.closed {
		return
	}
	p.closed = true
	p.store.removePresence(p.kind, p.hash, p.id)
	// Unlike closing, unlocking also frees the copy that a daemon may have kept.
	_ = unix.Flock(int(p.file.Fd()), unix.LOCK_UN)
	_ = p.file.Close()
	if p.listener != nil {
		p.listener.close()
	}
	p.store.mutex.Lock()
	defer p.store.mutex.Unlock()
	delete(p.store.held, presenceName(p.hash, p.id))
}

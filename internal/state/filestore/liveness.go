package filestore

import (
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
	"guard/internal/state"
)

// openRuns opens the directory of a run's files. An id comes from a record, so it is checked first.
func (s *Store) openRuns(kind state.Kind, id string) (*dir, error) {
	if !state.ValidID(id) {
		return nil, fs.ErrNotExist
	}
	return s.open(kind, existing, runsDir(kind))
}

// openPresence opens a run's file to probe it.
func (s *Store) openPresence(kind state.Kind, hash, id string) (int, error) {
	runs, err := s.openRuns(kind, id)
	if err != nil {
		return -1, err
	}
	defer runs.close()
	return runs.openFile(presenceName(hash, id), unix.O_RDONLY)
}

func isLocked(fd int) bool { return lockFD(fd, unix.LOCK_SH|unix.LOCK_NB) != nil }

// present reports whether a run is alive. Its guard and command decide if they can be seen from here,
// because the lock can mislead: it is lost when its file is deleted or the command closes its
// descriptors, and a daemon may keep it after the run. Otherwise the lock decides.
func (s *Store) present(kind state.Kind, hash string, run state.Occupant) bool {
	guard := run.Guard.Liveness()
	if guard == pid.Alive {
		return true
	}
	fd, err := s.openPresence(kind, hash, run.ID)
	// A file that cannot be examined must be taken for locked.
	locked := ignoreMissing(err) != nil
	if err == nil {
		defer unix.Close(fd)
		locked = isLocked(fd)
	}
	// A guard that /proc hides is dead once its lock is free, but its command may not be.
	if guard == pid.Unknown && (locked || !run.Guard.IsLocal()) {
		return locked
	}
	if run.Command.PID == 0 && err == nil {
		data, _ := readAll(fd)
		run.Command = parsePresence(run.ID, data).Command
	}
	if command := run.Command.Liveness(); command != pid.Unknown {
		return command == pid.Alive
	}
	if run.Command.IsForbidden() {
		// /proc hides whose that pid is now, so it may still be the command's.
		return true
	}
	// Guard died between starting the command and noting its pid, or before starting it.
	return locked || pid.AnyCarries(run.ID)
}

// eachPresence reads the presence files whose names begin with prefix.
func (s *Store) eachPresence(kind state.Kind, prefix string, visit func(hash string, run state.Occupant)) error {
	runs, err := s.open(kind, existing, runsDir(kind))
	if err != nil {
		return ignoreMissing(err)
	}
	defer runs.close()
	return runs.eachName(func(name string) bool {
		hash, id, _ := strings.Cut(name, ".")
		if strings.HasPrefix(name, prefix) && len(hash) == hashLength && state.ValidID(id) {
			data, _ := runs.readSettled(name)
			visit(hash, parsePresence(id, data))
		}
		return true
	})
}

func (s *Store) holders(kind state.Kind, hash string) []state.Occupant {
	var live []state.Occupant
	_ = s.eachPresence(kind, hash, func(_ string, run state.Occupant) {
		if run.Guard.PID != 0 && s.present(kind, hash, run) {
			live = append(live, run)
		}
	})
	return live
}

func (s *Store) note(kind state.Kind, hash, id string) []byte {
	runs, err := s.openRuns(kind, id)
	if err != nil {
		return nil
	}
	defer runs.close()
	data, _ := runs.readSettled(presenceName(hash, id))
	return parsePresence(id, data).Note
}

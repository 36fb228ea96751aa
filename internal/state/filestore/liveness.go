package filestore

import (
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
	"guard/internal/state"
)

// openPresence opens a run's file to probe it. An id comes from a record, so it is checked first.
func (s *Store) openPresence(kind state.Kind, hash, id string) (int, error) {
	if !state.ValidID(id) {
		return -1, fs.ErrNotExist
	}
	runs, err := s.open(kind, existing, runsDir)
	if err != nil {
		return -1, err
	}
	defer runs.close()
	return runs.openFile(presenceName(hash, id), unix.O_RDONLY)
}

func isLocked(fd int) bool { return lockFD(fd, unix.LOCK_SH|unix.LOCK_NB) != nil }

// present weighs the evidence. Processes decide where they can be checked: the lock may be gone
// with its file or a closed descriptor, or linger in a daemon. The lock decides where they cannot.
func (s *Store) present(kind state.Kind, hash string, run state.Run) bool {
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
	if guard == pid.Unknown {
		return locked
	}
	if run.Command.PID == 0 && err == nil {
		data, _ := readAll(fd)
		_, run.Command = parseIdentities(data)
	}
	if command := run.Command.Liveness(); command != pid.Unknown {
		return command == pid.Alive
	}
	// Guard died between starting the command and noting its pid, or before starting it.
	return locked || pid.AnyCarries(run.ID)
}

// eachPresence reads the presence files whose names begin with prefix.
func (s *Store) eachPresence(kind state.Kind, prefix string, visit func(hash string, run state.Run)) error {
	runs, err := s.open(kind, existing, runsDir)
	if err != nil {
		return ignoreMissing(err)
	}
	defer runs.close()
	return runs.eachName(func(name string) bool {
		hash, id, _ := strings.Cut(name, ".")
		if strings.HasPrefix(name, prefix) && len(hash) == hashLength && state.ValidID(id) {
			run := state.Run{ID: id}
			data, _ := runs.read(name)
			run.Guard, run.Command = parseIdentities(data)
			visit(hash, run)
		}
		return true
	})
}

func (s *Store) holders(kind state.Kind, hash string) []state.Run {
	var live []state.Run
	_ = s.eachPresence(kind, hash, func(_ string, run state.Run) {
		if run.Guard.PID != 0 && s.present(kind, hash, run) {
			live = append(live, run)
		}
	})
	return live
}

// clearDeadPresences removes the files of runs that died before a record came to name them.
func (s *Store) clearDeadPresences(area *dir, kind state.Kind) error {
	return s.eachPresence(kind, "", func(hash string, run state.Run) {
		if kind != state.Keys && kind != state.Jobs || s.present(kind, hash, run) {
			return
		}
		// Under the record's lock, since a file being entered is not locked yet.
		if _, release, err := lockShard(area, kind, hash); err == nil {
			if !s.present(kind, hash, run) {
				s.removePresence(kind, hash, run.ID)
			}
			release()
		}
	})
}

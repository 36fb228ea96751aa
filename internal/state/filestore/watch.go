package filestore

import (
	"context"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

const (
	// slowRecheck is how often a holder's processes are looked at while its lock is held.
	// A daemon may keep the lock after the holder's guard and command have died.
	slowRecheck = time.Second
	// fastRecheck is how often a run is looked at when no blocked flock call will report its end.
	fastRecheck = 50 * time.Millisecond
	// pollSpacing slows the polling of many runs, so that a process makes about 500 polls a second.
	pollSpacing = 2 * time.Millisecond
	// maxSeenUnlocked bounds Store.seenUnlocked. Forgetting a run costs one early return.
	maxSeenUnlocked = 1000
)

// Watch implements state.Presences. It blocks on the run's lock if a thread can be spared, and otherwise polls.
func (s *Store) Watch(ctx context.Context, ref state.Ref, run state.Occupant) {
	hash := hashOf(ref)
	name := presenceName(hash, run.ID)
	if !s.isHeld(ref.Kind, hash, run) {
		// A caller that comes back has found the run present without its lock, and must not spin.
		if s.markUnlocked(name) {
			select {
			case <-ctx.Done():
			case <-time.After(fastRecheck):
			}
		}
		return
	}
	s.watchers.Add(1)
	defer s.watchers.Add(-1)
	guard := run.Guard.Liveness()
	for {
		unlocked := s.watches.start(name, func() { s.awaitUnlocked(ref.Kind, hash, run.ID) })
		var recheck <-chan time.Time
		if unlocked == nil {
			recheck = time.After(min(slowRecheck, max(fastRecheck, time.Duration(s.watchers.Load())*pollSpacing)))
		} else if run.Guard.PID != 0 {
			recheck = time.After(slowRecheck)
		}
		select {
		case <-ctx.Done():
			return
		case <-unlocked:
			return
		case <-recheck:
			// When guard dies, it falls to the caller to enforce the run's deadline, which may have moved.
			if !s.isHeld(ref.Kind, hash, run) || run.Guard.Liveness() != guard {
				return
			}
		}
	}
}

// isHeld reports whether the run is present and still has its lock.
// Watchers take turns, since each one in a system call needs a thread and descriptors.
func (s *Store) isHeld(kind state.Kind, hash string, run state.Occupant) bool {
	s.watchTurn.Lock()
	defer s.watchTurn.Unlock()
	fd, err := s.openPresence(kind, hash, run.ID)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return isLocked(fd) && (run.Guard.PID == 0 || s.present(kind, hash, run))
}

func (s *Store) awaitUnlocked(kind state.Kind, hash, id string) {
	if fd, err := s.openPresence(kind, hash, id); err == nil {
		_ = lockFD(fd, unix.LOCK_SH)
		_ = unix.Close(fd)
	}
}

// markUnlocked remembers that Watch found a presence without its lock, and reports whether it had before.
func (s *Store) markUnlocked(name string) (again bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	again = s.seenUnlocked[name]
	if len(s.seenUnlocked) >= maxSeenUnlocked {
		clear(s.seenUnlocked)
	}
	s.seenUnlocked[name] = true
	return again
}

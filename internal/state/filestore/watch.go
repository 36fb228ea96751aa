package filestore

import (
	"context"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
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
	// maxSeen bounds Store.seen. Forgetting a run costs one early return.
	maxSeen = 1000
)

// Watch implements state.Presences. It blocks on the run's lock if a thread can be spared, and otherwise polls.
func (s *Store) Watch(ctx context.Context, ref state.Ref, run state.Occupant) {
	hash := hashOf(ref)
	name := presenceName(hash, run.ID)
	if !s.isHeld(ref.Kind, hash, run) {
		// A caller that comes back has found the run present without its lock, and must not spin.
		if s.markSeen(name) {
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
	if guard == pid.Dead && !s.markSeen(name+" orphan") {
		// The caller may have read the run before its guard moved the deadline and died.
		return
	}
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

// markSeen remembers a reason for which Watch has returned at once, and reports whether it had before.
func (s *Store) markSeen(name string) (again bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	again = s.seen[name]
	if len(s.seen) >= maxSeen {
		clear(s.seen)
	}
	s.seen[name] = true
	return again
}

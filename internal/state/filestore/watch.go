package filestore

import (
	"context"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

// How often Watch looks at processes. The lock tells of every end but two: a command that
// outlived its guard and left a daemon (slow), and a run whose lock is gone (fast).
const (
	slowRecheck = time.Second
	fastRecheck = 50 * time.Millisecond
)

// Watch implements state.Presences.
func (s *Store) Watch(ctx context.Context, ref state.Ref, run state.Run) {
	hash := hashOf(ref)
	unlocked, isNew := s.watchLock(ref.Kind, hash, run.ID)
	select {
	case <-unlocked:
		if !isNew {
			// The caller has seen the lock go, and finds the run still there.
			select {
			case <-ctx.Done():
			case <-time.After(fastRecheck):
			}
		}
		return
	default:
	}
	for {
		var recheck <-chan time.Time
		if run.Guard.PID != 0 {
			recheck = time.After(slowRecheck)
		}
		select {
		case <-ctx.Done():
			return
		case <-unlocked:
			return
		case <-recheck:
			if !s.present(ref.Kind, hash, run) {
				return
			}
		}
	}
}

// watchMemory is how long a finished watch is remembered.
const watchMemory = time.Minute

// watchLock returns a channel that closes when the run's lock is free or its file is missing.
func (s *Store) watchLock(kind state.Kind, hash, id string) (unlocked chan struct{}, isNew bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if unlocked, known := s.watches[id]; known {
		return unlocked, false
	}
	unlocked = make(chan struct{})
	s.watches[id] = unlocked
	go func() {
		if fd, err := s.openPresence(kind, hash, id); err == nil {
			_ = lockFD(fd, unix.LOCK_SH)
			_ = unix.Close(fd)
		}
		close(unlocked)
		time.AfterFunc(watchMemory, func() {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			delete(s.watches, id)
		})
	}()
	return unlocked, true
}

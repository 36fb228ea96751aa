package filestore

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"guard/internal/pid"
	"guard/internal/state"
)

const (
	// lockTimeout is far longer than an update takes, so it passes only if the holder is stuck or stopped.
	lockTimeout = 30 * time.Second
	// lockPoll is how often a lock is tried when no thread can be spared to wait for it.
	lockPoll = 20 * time.Millisecond
	// maxStopDelay is how long a wait for a lock may put off Ctrl-Z.
	maxStopDelay = 500 * time.Millisecond
)

// locks is a set of locked directories. Ctrl-Z is put off until they are released.
type locks struct {
	// dirs are by their path inside the area.
	dirs      map[string]*dir
	flocks    []*flock.Flock
	allowStop func()
}

func (l *locks) release() {
	for _, lock := range l.flocks {
		_ = lock.Unlock()
	}
	for _, d := range l.dirs {
		d.close()
	}
	l.allowStop()
}

// lock is tryLock with a wait. It holds nothing while it waits, so one stuck shard cannot block another.
func (s *Store) lock(ctx context.Context, area *dir, paths ...string) (*locks, error) {
	deadline := time.Now().Add(s.lockTimeout)
	for {
		locked, err := tryLock(area, paths...)
		held, isHeld := errors.AsType[*state.HeldError](err)
		switch {
		case !isHeld:
			return locked, err
		case ctx.Err() != nil:
			return nil, fmt.Errorf("%w: %w", context.Cause(ctx), nameHolder(held.Place))
		case time.Now().After(deadline):
			return nil, fmt.Errorf("%w: after %s, %w", state.ErrUnavailable, s.lockTimeout, nameHolder(held.Place))
		}
		freed, retry := s.lockWaits.start(held.Place, func() { awaitFree(held.Place) }), time.Until(deadline)
		if freed == nil {
			retry = lockPoll
		}
		select {
		case <-freed:
		case <-ctx.Done():
		case <-time.After(retry):
		}
	}
}

// awaitFree blocks until the directory's lock is free. The kernel can only say so by granting
// the lock, and a stop in that instant would keep it, so Ctrl-Z is put off for a short wait.
func awaitFree(path string) {
	allowStop := sync.OnceFunc(pid.DeferStop())
	defer allowStop()
	timer := time.AfterFunc(maxStopDelay, allowStop)
	defer timer.Stop()
	lock := newFlock(path)
	_ = lock.Lock() // The next try reports any error that lasts.
	_ = lock.Unlock()
}

func newFlock(path string) *flock.Flock {
	return flock.New(path, flock.SetFlag(os.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_NONBLOCK))
}

// tryLock makes and locks directories of an area: in sorted order, each once, and all or none.
// If someone else has one of them, it fails with a *state.HeldError that names only the place.
func tryLock(area *dir, paths ...string) (*locks, error) {
	l := &locks{dirs: map[string]*dir{}, allowStop: pid.DeferStop()}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		if err := retryIfRemoved(func() error { return l.add(area, path) }); err != nil {
			l.release()
			return nil, err
		}
	}
	return l, nil
}

func (l *locks) add(area *dir, path string) error {
	d, err := area.sub(create, strings.Split(path, "/")...)
	if err != nil {
		return err
	}
	lock := newFlock(d.path)
	locked, err := lock.TryLock()
	switch {
	case err != nil:
		err = d.fault("lock", "", err)
	case !locked:
		err = &state.HeldError{Place: d.path}
	case !d.isLockedBy(lock):
		err = d.fault("lock", "", fs.ErrNotExist)
	}
	if err != nil {
		_ = lock.Unlock()
		d.close()
		return err
	}
	l.dirs[path], l.flocks = d, append(l.flocks, lock)
	return nil
}

// isLockedBy is false if the directory was removed or replaced between opening and locking it.
func (d *dir) isLockedBy(lock *flock.Flock) bool {
	var own unix.Stat_t
	info, err := lock.Stat()
	if err != nil || unix.Fstat(d.fd, &own) != nil {
		return false
	}
	locked, ok := info.Sys().(*syscall.Stat_t)
	return ok && locked.Dev == own.Dev && locked.Ino == own.Ino && own.Nlink > 0
}

// nameHolder returns an error that wraps a *state.HeldError, and says all that is known of the holder.
func nameHolder(path string) error {
	holder, isGuard := findHolder(path)
	if isGuard {
		return &state.HeldError{Place: path, Holder: holder, Stopped: holder.Stopped()}
	}
	if holder.PID != 0 {
		return fmt.Errorf("%w (pid %d, which is not known to be a guard)", &state.HeldError{Place: path}, holder.PID)
	}
	return &state.HeldError{Place: path}
}

package keys

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// ErrLockFile is a lock file that cannot be opened or locked.
var ErrLockFile = errors.New("cannot use the lock file")

// lockFile is the flock(2) of --lock-file, taken as flock(1) takes it.
type lockFile struct {
	path string
	held *os.File
}

func (f *lockFile) open() (*os.File, error) {
	// A FIFO would otherwise block here, under the record's lock.
	flags := unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NOCTTY | unix.O_NONBLOCK
	fd, err := unix.Open(f.path, flags, 0)
	if errors.Is(err, unix.ENOENT) {
		fd, err = unix.Open(f.path, flags|unix.O_CREAT, 0o666)
	}
	if err != nil {
		return nil, fmt.Errorf("%w %s: %w", ErrLockFile, f.path, err)
	}
	_ = unix.SetNonblock(fd, false)
	return os.NewFile(uintptr(fd), f.path), nil
}

// try takes the lock, or returns its path if someone else holds it. With no path, there is nothing to take.
func (f *lockFile) try() (held string, err error) {
	for f.path != "" && !f.holdsCurrentFile() {
		f.release()
		file, err := f.open()
		if err != nil {
			return "", err
		}
		if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
			_ = file.Close()
			if errors.Is(err, unix.EWOULDBLOCK) {
				return f.path, nil
			}
			return "", fmt.Errorf("%w %s: %w", ErrLockFile, f.path, err)
		}
		f.held = file
	}
	return "", nil
}

// probe answers as try would, but makes no file and keeps no lock.
func (f *lockFile) probe() (held string, err error) {
	if errors.Is(unix.Access(f.path, unix.F_OK), unix.ENOENT) && unix.Access(filepath.Dir(f.path), unix.W_OK) == nil {
		return "", nil
	}
	defer f.release()
	return f.try()
}

// look answers without touching the lock, since trying it could refuse someone else's flock -n.
func (f *lockFile) look() (held string, err error) {
	if f.path != "" && isFlocked(f.path) {
		return f.path, nil
	}
	return "", nil
}

// lockPollInterval is how often poll tries the lock.
const lockPollInterval = 50 * time.Millisecond

// poll is await for a process that waits for many locks: a blocked flock cannot be cancelled, and keeps its thread.
func (f *lockFile) poll(ctx context.Context) {
	for Sleep(ctx, lockPollInterval) {
		if held, _ := f.try(); held == "" {
			return
		}
	}
}

// holdsCurrentFile is false once the file was deleted or replaced: a lock on it then excludes nobody.
func (f *lockFile) holdsCurrentFile() bool {
	if f.held == nil {
		return false
	}
	held, heldErr := f.held.Stat()
	current, err := os.Stat(f.path)
	return heldErr == nil && err == nil && os.SameFile(held, current)
}

// await blocks until it holds the lock, or ctx ends.
func (f *lockFile) await(ctx context.Context) {
	file, err := f.open()
	if err != nil {
		return
	}
	locked := make(chan *os.File)
	go func() {
		err := unix.Flock(int(file.Fd()), unix.LOCK_EX)
		for errors.Is(err, unix.EINTR) {
			err = unix.Flock(int(file.Fd()), unix.LOCK_EX)
		}
		if err != nil {
			_ = file.Close()
			close(locked)
			return
		}
		select {
		case locked <- file:
		case <-ctx.Done():
			// The call could not be cancelled, so the lock is let go as it comes.
			_ = file.Close()
		}
	}()
	select {
	case f.held = <-locked:
	case <-ctx.Done():
	}
}

func (f *lockFile) release() {
	if f.held != nil {
		// Unlike closing, unlocking also frees the copy that a daemon may have kept.
		_ = unix.Flock(int(f.held.Fd()), unix.LOCK_UN)
		_ = f.held.Close()
		f.held = nil
	}
}

package keys

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

var errLockFile = errors.New("cannot use the lock file")

// lockFile is the flock(2) of --lock-file, taken as flock(1) takes it.
type lockFile struct {
	path string
	// probing forbids making the file.
	probing bool
	held    *os.File
}

func (f *lockFile) open() (*os.File, error) {
	// A FIFO would otherwise block here, under the record's lock.
	flags := unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NOCTTY | unix.O_NONBLOCK
	fd, err := unix.Open(f.path, flags, 0)
	if errors.Is(err, unix.ENOENT) && !f.probing {
		fd, err = unix.Open(f.path, flags|unix.O_CREAT, 0o666)
	}
	if err != nil {
		return nil, fmt.Errorf("%w %s: %w", errLockFile, f.path, err)
	}
	_ = unix.SetNonblock(fd, false)
	return os.NewFile(uintptr(fd), f.path), nil
}

// try takes the lock if it is free. With no path, there is nothing to take.
func (f *lockFile) try() (bool, error) {
	for f.path != "" && !f.holdsCurrentFile() {
		f.release()
		file, err := f.open()
		if err != nil {
			if f.probing && errors.Is(err, fs.ErrNotExist) && unix.Access(filepath.Dir(f.path), unix.W_OK) == nil {
				break
			}
			return false, err
		}
		if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
			_ = file.Close()
			if errors.Is(err, unix.EWOULDBLOCK) {
				return false, nil
			}
			return false, fmt.Errorf("%w %s: %w", errLockFile, f.path, err)
		}
		f.held = file
	}
	return true, nil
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

package keys

import (
	"context"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// ErrLockFile is a lock file that cannot be opened or locked.
var ErrLockFile = errors.New("cannot use the lock file")

// lockFile is the flock(2) of --lock-file, taken as flock(1) takes it.
type lockFile struct {
	path string
	// writable is set once it is known that the lock needs a descriptor that is open for writing, as on NFS.
	writable bool
	held     *os.File
}

func (f *lockFile) open() (*os.File, error) {
	// A FIFO would otherwise block here, under the record's lock.
	flags := unix.O_CLOEXEC | unix.O_NOCTTY | unix.O_NONBLOCK
	if f.writable {
		flags |= unix.O_RDWR
	}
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

// try takes the lock if it is free.
func (f *lockFile) try() (bool, error) {
	for !f.holds(f.path) {
		f.release()
		file, err := f.open()
		if err != nil {
			return false, err
		}
		if err = unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
			f.held = file
			continue
		}
		_ = file.Close()
		switch {
		case errors.Is(err, unix.EWOULDBLOCK):
			return false, nil
		case errors.Is(err, unix.EBADF) && !f.writable:
			f.writable = true
		default:
			return false, fmt.Errorf("%w %s: %w", ErrLockFile, f.path, err)
		}
	}
	return true, nil
}

// holds reports whether the lock is on the file that a path names now. One on a deleted or replaced file excludes nobody.
func (f *lockFile) holds(path string) bool {
	if f.held == nil {
		return false
	}
	held, heldErr := f.held.Stat()
	current, err := os.Stat(path)
	return heldErr == nil && err == nil && os.SameFile(held, current)
}

// inode is zero for a file that cannot be found.
func (f *lockFile) inode() uint64 {
	var stat unix.Stat_t
	_ = unix.Stat(f.path, &stat)
	return stat.Ino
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

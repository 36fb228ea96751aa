package filestore

import (
	"errors"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
)

func exchange(dirA int, a string, dirB int, b string) error {
	return unix.RenameatxNp(dirA, a, dirB, b, unix.RENAME_SWAP)
}

func renameExclusive(dirFD int, from, to string) error {
	return unix.RenameatxNp(dirFD, from, dirFD, to, unix.RENAME_EXCL)
}

func makeFIFO(d *dir, name string) error { return unix.Mkfifo(d.pathOf(name), 0o600) }

// syncFD does as os.File.Sync: fsync leaves data in the drive's cache, but is all that some file systems have.
func syncFD(fd int) error {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_FULLFSYNC, 0)
	if errors.Is(err, unix.ENOTSUP) {
		return unix.Fsync(fd)
	}
	return err
}

// startWriteback hands a file to the drive before it gets its name. Here fsync does not wait for the drive's cache.
func startWriteback(fd int) { _ = unix.Fsync(fd) }

// findHolder names nobody: macOS has no table of flock holders.
func findHolder(string) (holder pid.Identity, isGuard bool) { return pid.Identity{}, false }

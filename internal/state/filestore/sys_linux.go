package filestore

import "golang.org/x/sys/unix"

func exchange(dirA int, a string, dirB int, b string) error {
	return unix.Renameat2(dirA, a, dirB, b, unix.RENAME_EXCHANGE)
}

func renameExclusive(dirFD int, from, to string) error {
	return unix.Renameat2(dirFD, from, dirFD, to, unix.RENAME_NOREPLACE)
}

func makeFIFO(d *dir, name string) error { return unix.Mkfifoat(d.fd, name, 0o600) }

func syncFD(fd int) error { return unix.Fsync(fd) }

// startWriteback sends a file on its way to the disk, without waiting. Otherwise its name may get
// there half a minute before its data. ext4 does this by itself only when a rename replaces a file.
func startWriteback(fd int) { _ = unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE) }

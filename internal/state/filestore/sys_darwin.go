package filestore

import "golang.org/x/sys/unix"

// exchange is declined, since a plain rename costs no more here.
func exchange(int, string, string) error { return unix.ENOTSUP }

func renameExclusive(dirFD int, from, to string) error {
	return unix.RenameatxNp(dirFD, from, dirFD, to, unix.RENAME_EXCL)
}

func makeFIFO(d *dir, name string) error { return unix.Mkfifo(d.pathOf(name), 0o600) }

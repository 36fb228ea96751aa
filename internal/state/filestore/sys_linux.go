package filestore

import "golang.org/x/sys/unix"

// exchange swaps two files. Renaming over a file would make ext4 start writing the new one out.
func exchange(dirFD int, a, b string) error {
	return unix.Renameat2(dirFD, a, dirFD, b, unix.RENAME_EXCHANGE)
}

func renameExclusive(dirFD int, from, to string) error {
	return unix.Renameat2(dirFD, from, dirFD, to, unix.RENAME_NOREPLACE)
}

func makeFIFO(d *dir, name string) error { return unix.Mkfifoat(d.fd, name, 0o600) }

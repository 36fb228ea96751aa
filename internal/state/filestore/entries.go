package filestore

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// openFile never blocks, even if a FIFO stands where a file should.
func (d *dir) openFile(name string, flags int) (int, error) {
	fd, err := unix.Openat(d.fd, name, flags|unix.O_CLOEXEC|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0o600)
	if err != nil {
		return -1, d.fault("open", name, err)
	}
	return fd, nil
}

// createFile makes a new file, or fails with fs.ErrExist.
func (d *dir) createFile(name string, flags int) (int, error) {
	fd, err := d.openFile(name, flags|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return -1, err
	}
	if err := d.access.apply(fd, 0o600); err != nil {
		_ = unix.Close(fd)
		d.remove(name)
		return -1, d.fault("set the mode of", name, err)
	}
	return fd, nil
}

func (d *dir) openOrCreate(name string, flags int) (int, error) {
	fd, err := d.openFile(name, flags)
	if errors.Is(err, fs.ErrNotExist) {
		if fd, err = d.createFile(name, flags); errors.Is(err, fs.ErrExist) {
			return d.openFile(name, flags)
		}
	}
	return fd, err
}

func (d *dir) remove(name string) { _ = unix.Unlinkat(d.fd, name, 0) }

// removeAll removes a file, or a directory with the files in it.
func (d *dir) removeAll(name string) {
	if err := unix.Unlinkat(d.fd, name, 0); err == nil || errors.Is(err, unix.ENOENT) {
		return
	}
	if child, err := d.sub(existing, name); err == nil {
		files, _ := child.names()
		for _, file := range files {
			child.remove(file)
		}
		child.close()
		d.removeDir(name)
	}
}

func (d *dir) stat(name string) (stat unix.Stat_t, err error) {
	err = unix.Fstatat(d.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, d.fault("examine", name, err)
}

// lacks reports whether a name is certainly missing.
func (d *dir) lacks(name string) bool {
	_, err := d.stat(name)
	return errors.Is(err, fs.ErrNotExist)
}

// removeDir removes a directory if it is empty.
func (d *dir) removeDir(name string) { _ = unix.Unlinkat(d.fd, name, unix.AT_REMOVEDIR) }

func (d *dir) sync() error { return d.fault("sync", "", syncFD(d.fd)) }

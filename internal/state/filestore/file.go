package filestore

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// maxFileSize is far above any record or log, and keeps a stray huge file out of memory.
const maxFileSize = 64 << 20

const draftSuffix = ".new"

// read returns a whole file: nil if it is missing, and empty if it is.
func (d *dir) read(name string) ([]byte, error) {
	fd, err := d.openFile(name, unix.O_RDONLY)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	defer unix.Close(fd)
	data, err := readAll(fd)
	return data, d.fault("read", name, err)
}

func readAll(fd int) ([]byte, error) {
	size, err := sizeOf(fd)
	if err != nil {
		return nil, err
	}
	if size > maxFileSize {
		return nil, unix.EFBIG
	}
	return readAt(fd, 0, size)
}

func sizeOf(fd int) (int64, error) {
	var stat unix.Stat_t
	err := unix.Fstat(fd, &stat)
	return stat.Size, err
}

// readAt reads length bytes, or as many as there are.
func readAt(fd int, offset, length int64) ([]byte, error) {
	data := make([]byte, length)
	for done := 0; done < len(data); {
		n, err := unix.Pread(fd, data[done:], offset+int64(done))
		if n <= 0 {
			return data[:done], err
		}
		done += n
	}
	return data, nil
}

func writeAt(fd int, offset int64, data []byte) error {
	for len(data) > 0 {
		n, err := unix.Pwrite(fd, data, offset)
		if err != nil {
			return err
		}
		data, offset = data[n:], offset+int64(n)
	}
	return nil
}

// replace puts data in a file's place atomically, or leaves the old file. The caller holds the
// directory's lock, so the draft's name is free, unless a crash left one behind.
func (d *dir) replace(name string, data []byte, durable bool) error {
	draft := name + draftSuffix
	fd, err := d.createFile(draft, unix.O_WRONLY)
	if errors.Is(err, fs.ErrExist) {
		d.remove(draft)
		fd, err = d.createFile(draft, unix.O_WRONLY)
	}
	if err != nil {
		return err
	}
	err = writeAt(fd, 0, data)
	if err == nil && durable {
		err = unix.Fsync(fd)
	}
	if closeErr := unix.Close(fd); err == nil {
		err = closeErr
	}
	if err == nil && exchange(d.fd, draft, name) != nil {
		err = unix.Renameat(d.fd, draft, d.fd, name)
	}
	if err == nil && durable {
		err = unix.Fsync(d.fd)
	}
	// After an exchange this is the old file, which must last until the new name is on disk.
	d.remove(draft)
	return d.fault("write", name, err)
}

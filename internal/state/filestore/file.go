package filestore

import (
	"bytes"

	"golang.org/x/sys/unix"
)

// maxFileSize is far above any record or log, and keeps a stray huge file out of memory.
const maxFileSize = 64 << 20

// read returns a whole file. The data is nil only if the file is missing.
func (d *dir) read(name string) ([]byte, error) {
	fd, err := d.openFile(name, unix.O_RDONLY)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	defer unix.Close(fd)
	data, err := readAll(fd)
	return data, d.fault("read", name, err)
}

// readSettled is read for a caller without the lock. It reads until two results agree,
// since the file may be written over in place, and a read that meets a write mixes old and new.
func (d *dir) readSettled(name string) (data []byte, err error) {
	for range 100 {
		previous := data
		data, err = d.read(name)
		if err != nil || bytes.Equal(data, previous) {
			break
		}
	}
	return data, err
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

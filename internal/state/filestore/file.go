package filestore

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// maxFileSize is far above any record or log, and keeps a stray huge file out of memory.
const maxFileSize = 64 << 20

const draftSuffix = ".new"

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

// readSettled is read for a file that is written over in place. It reads until two results agree.
func (d *dir) readSettled(name string) ([]byte, error) {
	const maxReads = 10
	data, err := d.read(name)
	for reads := 1; reads < maxReads && data != nil && err == nil; reads++ {
		previous := data
		data, err = d.read(name)
		if bytes.Equal(data, previous) {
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

// padLines lengthens data with empty lines, so that one write covers all of a file's old content.
func padLines(data []byte, length int) []byte {
	return append(data, bytes.Repeat([]byte("\n"), max(0, length-len(data)))...)
}

// writeDraft writes what is to take a file's place. The caller holds the directory's lock,
// so the draft's name is free, unless a crash left one behind.
func (d *dir) writeDraft(name string, data []byte, durable bool) error {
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
		err = syncFD(fd)
	} else if err == nil {
		startWriteback(fd)
	}
	if err := cmp.Or(err, unix.Close(fd)); err != nil {
		d.remove(draft)
		return d.fault("write", name, err)
	}
	return nil
}

// publishDraft puts a file's draft in its place atomically.
func (d *dir) publishDraft(name string, durable bool) error {
	err := unix.Renameat(d.fd, name+draftSuffix, d.fd, name)
	if err == nil && durable {
		err = syncFD(d.fd)
	}
	return d.fault("write", name, err)
}

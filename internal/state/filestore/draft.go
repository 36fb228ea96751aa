package filestore

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// A file is replaced by writing a draft, which then takes its name. A power cut must leave an
// earlier version, so a new draft is sent to the disk before it is renamed.
//
// Making a file, writing it out and freeing the old one would be much of the cost of a call. So a
// record that need not be durable has two files, which change places: the version before last is
// the next draft, and is written over. Whichever has the name after a power cut has been on the disk
// before, and at the same length, since records are padded with spaces, which JSON allows.
const (
	draftSuffix = ".new"
	// paddingStep divides the length of every file that may be written over.
	paddingStep = 1 << 10
	// maxPadding is the most padding with which an old draft is still worth using.
	maxPadding = 4 * paddingStep
)

// padTo lengthens data with filler, so that one write covers all of a file's old content.
func padTo(length int64, data []byte, filler string) []byte {
	return append(data[:len(data):len(data)], bytes.Repeat([]byte(filler), max(0, int(length)-len(data)))...)
}

func (r *record) writeDraft() error {
	draft := r.hash + draftSuffix
	if r.change.Durable {
		return r.shard.createDraft(draft, r.content, true)
	}
	// A draft with no record holds a version of one that was deleted.
	if r.data != nil && r.shard.reuseDraft(draft, r.content) {
		return nil
	}
	length := (len(r.content)/paddingStep + 1) * paddingStep
	return r.shard.createDraft(draft, padTo(int64(length), r.content, " "), false)
}

// publishDraft keeps no draft after a durable write, or a power cut could bring back a version older than that.
func (r *record) publishDraft() error {
	draft, name := r.hash+draftSuffix, r.hash+recordSuffix
	if !r.change.Durable && exchange(r.shard.fd, draft, r.shard.fd, name) == nil {
		return nil
	}
	if err := r.shard.rename(draft, name); err != nil || !r.change.Durable {
		return err
	}
	return r.shard.sync()
}

// reuseDraft writes over an old draft, if there is one of a fitting length that has no other name.
func (d *dir) reuseDraft(draft string, data []byte) bool {
	fd, err := d.openFile(draft, unix.O_WRONLY)
	if err != nil {
		return false
	}
	var stat unix.Stat_t
	err = unix.Fstat(fd, &stat)
	padding := stat.Size - int64(len(data))
	fits := err == nil && stat.Nlink == 1 && stat.Size%paddingStep == 0 && padding > 0 && padding <= maxPadding
	written := fits && writeAt(fd, 0, padTo(stat.Size, data, " ")) == nil
	return unix.Close(fd) == nil && written
}

// createDraft replaces any old draft. The caller holds the directory's lock, so nobody else is writing one.
func (d *dir) createDraft(draft string, data []byte, durable bool) error {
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
		return d.fault("write", draft, err)
	}
	return nil
}

func (d *dir) rename(from, to string) error {
	return d.fault("write", to, unix.Renameat(d.fd, from, d.fd, to))
}

package filestore

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// The reserve lets an urgent change replace a record on a full disk. Freeing space would not do,
// as whatever filled the disk would take it first. So blocks are only ever written over:
//
//  1. The new content goes into the reserve file, which then changes places with the record.
//  2. It also goes into the record's old file, which is now out of readers' sight.
//  3. The two change places again, and the reserve is ready for the next change.
//
// Both files keep their length by padding, as drafts do. A record that has
// outgrown its blocks takes the difference from the reserve. None of this helps on a file
// system that copies on write, or that cannot exchange two files.
const (
	reserveDir  = "reserve"
	reserveFile = "space"
	// reserveSize holds a record of 64 kB, and leaves as much again for records that grow.
	reserveSize = 128 << 10
	blockSize   = 4 << 10
	// fleetingKeep is too short to be worth a reserve. A caller that asks to be forgotten at once leaves no file.
	fleetingKeep = time.Minute
)

func isFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// fillReserve makes the area's reserve, or brings it back to its size, if there is room.
func fillReserve(area *dir) {
	if stat, err := area.stat(reserveDir + "/" + reserveFile); err == nil && stat.Size >= reserveSize {
		return
	}
	// The reserve must not be what fills a small disk.
	var disk unix.Statfs_t
	if unix.Fstatfs(area.fd, &disk) != nil || disk.Bavail*uint64(disk.Bsize) < 4*reserveSize {
		return
	}
	locked, err := tryLock(area, reserveDir)
	if err != nil {
		return
	}
	defer locked.release()
	if fd, err := locked.dirs[reserveDir].openOrCreate(reserveFile, unix.O_WRONLY); err == nil {
		_ = writeAt(fd, 0, padTo(reserveSize, nil, " "))
		_ = unix.Close(fd)
	}
}

// writeThroughReserve replaces a locked record without new space.
func (s *Store) writeThroughReserve(ctx context.Context, r *record) error {
	name := r.hash + recordSuffix
	full := r.shard.fault("write", name, unix.ENOSPC)
	if r.area.lacks(reserveDir + "/" + reserveFile) {
		return full
	}
	locked, err := s.lock(ctx, r.area, reserveDir)
	if err != nil {
		return err
	}
	defer locked.release()
	reserve := locked.dirs[reserveDir]
	spare, err := reserve.openFile(reserveFile, unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer unix.Close(spare)
	if overwrite(spare, r.content) != nil || exchange(reserve.fd, reserveFile, r.shard.fd, name) != nil {
		return full
	}
	// The change is made. If the rest fails, the reserve is the record's old file until it is filled again.
	if r.shard.sync() == nil && rewriteOldFile(reserve, spare, r.content) &&
		exchange(reserve.fd, reserveFile, r.shard.fd, name) == nil && r.shard.sync() == nil {
		// A job's record may hold secrets, which must not outlast it.
		_ = overwrite(spare, nil)
	}
	return nil
}

// rewriteOldFile is step 2. It cuts padding off spare, a block at a time, for as long as the old file lacks room.
func rewriteOldFile(reserve *dir, spare int, content []byte) bool {
	old, err := reserve.openFile(reserveFile, unix.O_WRONLY)
	if err != nil {
		return false
	}
	defer unix.Close(old)
	// A file with a second name, such as a damaged record that was set aside, must stay as it is.
	var stat unix.Stat_t
	if unix.Fstat(old, &stat) != nil || stat.Nlink > 1 {
		reserve.remove(reserveFile)
		return false
	}
	for {
		err := overwrite(old, content)
		size, _ := sizeOf(spare)
		if !isFull(err) || size-blockSize <= int64(len(content)) || unix.Ftruncate(spare, size-blockSize) != nil {
			return err == nil
		}
	}
}

// overwrite puts content at the start of a file, pads it with spaces to its old length, and syncs it.
func overwrite(fd int, content []byte) error {
	size, err := sizeOf(fd)
	if err != nil {
		return err
	}
	if err := writeAt(fd, 0, padTo(min(size, maxFileSize), content, " ")); err != nil {
		return err
	}
	return syncFD(fd)
}

package filestore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

// openMode says what to do about a directory that is missing.
type openMode int

const (
	existing openMode = iota
	create
)

const dirFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC

// dir is an open directory. Each step below the root is taken by descriptor and refuses
// symlinks, so that nobody who shares the directory can steer a write elsewhere.
type dir struct {
	fd     int
	path   string
	access access
}

// access is the ownership and permissions that new files get.
type access struct {
	shared bool
	// uid and gid are -1 where the creator's own will do.
	uid, gid int
}

var privateAccess = access{uid: -1, gid: -1}

func accessOf(root *unix.Stat_t) access {
	a := privateAccess
	if root.Mode&unix.S_IWGRP != 0 {
		a.shared, a.gid = true, int(root.Gid)
	}
	// Files that root left in a user's directory would lock that user out.
	if os.Geteuid() == 0 && root.Uid != 0 {
		a.uid, a.gid = int(root.Uid), int(root.Gid)
	}
	return a
}

// apply sets the mode outright, since the caller's umask is meant for its command.
func (a access) apply(fd int, ownerBits uint32) error {
	if a != privateAccess {
		// This fails for an owner outside the directory's group, who can still use the file.
		_ = unix.Fchown(fd, a.uid, a.gid)
	}
	if a.shared {
		ownerBits |= ownerBits >> 3
	}
	return unix.Fchmod(fd, ownerBits)
}

func openRoot(path string, mode openMode) (*dir, error) {
	fd, err := unix.Open(path, dirFlags, 0)
	if errors.Is(err, unix.ENOENT) && mode == create {
		if err = makeRoot(path); err == nil {
			fd, err = unix.Open(path, dirFlags, 0)
		}
	}
	var stat unix.Stat_t
	if err == nil {
		err = unix.Fstat(fd, &stat)
	}
	if err != nil {
		return nil, rootFault(path, err)
	}
	return &dir{fd: fd, path: path, access: accessOf(&stat)}, nil
}

func makeRoot(path string) error {
	parent := filepath.Dir(path)
	err := unix.Mkdir(path, 0o700)
	if errors.Is(err, unix.ENOENT) && parent != path {
		if err = makeRoot(parent); err == nil {
			err = unix.Mkdir(path, 0o700)
		}
	}
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	if err != nil {
		return err
	}
	if fd, err := unix.Open(parent, dirFlags, 0); err == nil {
		// Best effort: the parent is not ours, and may not be readable.
		_ = syncFD(fd)
		_ = unix.Close(fd)
	}
	return unix.Chmod(path, 0o700)
}

func (d *dir) close() { _ = unix.Close(d.fd) }

func (d *dir) pathOf(name string) string { return filepath.Join(d.path, name) }

// sub opens a directory one or more levels down.
func (d *dir) sub(mode openMode, names ...string) (*dir, error) {
	child, err := d.child(mode, names[0], d.access)
	if err != nil || len(names) == 1 {
		return child, err
	}
	defer child.close()
	return child.sub(mode, names[1:]...)
}

// private opens a directory that only this user can have written to.
func (d *dir) private(mode openMode, name string) (*dir, error) {
	child, err := d.child(mode, name, privateAccess)
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(child.fd, &stat); err != nil || int(stat.Uid) != os.Geteuid() || stat.Mode&0o022 != 0 {
		child.close()
		return nil, fmt.Errorf("%s holds jobs, so it must be yours and writable by you alone, but it belongs to %s with mode %04o",
			child.path, userName(stat.Uid), stat.Mode&0o7777)
	}
	return child, nil
}

func (d *dir) child(mode openMode, name string, access access) (*dir, error) {
	fd, err := unix.Openat(d.fd, name, dirFlags|unix.O_NOFOLLOW, 0)
	if errors.Is(err, unix.ENOENT) && mode == create {
		if err = d.makeChild(name, access); err == nil || errors.Is(err, unix.EEXIST) {
			fd, err = unix.Openat(d.fd, name, dirFlags|unix.O_NOFOLLOW, 0)
		}
	}
	if err != nil {
		return nil, d.fault("open", name, err)
	}
	return &dir{fd: fd, path: d.pathOf(name), access: access}, nil
}

func (d *dir) makeChild(name string, access access) error {
	if access == privateAccess {
		return d.makeDir(name, access)
	}
	// Another user must not meet the directory before it has its permissions.
	draft := ".new-" + state.NewRunID()
	err := d.makeDir(draft, access)
	if err == nil {
		err = renameExclusive(d.fd, draft, name)
	}
	if err != nil {
		d.removeDir(draft)
	}
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		// Some file systems have only the plain rename, which would replace an empty directory that is in use.
		return d.makeDir(name, access)
	}
	return err
}

func (d *dir) makeDir(name string, access access) error {
	if err := unix.Mkdirat(d.fd, name, 0o700); err != nil {
		return err
	}
	fd, err := unix.Openat(d.fd, name, dirFlags|unix.O_NOFOLLOW, 0)
	if errors.Is(err, unix.EACCES) && unix.Fchmodat(d.fd, name, 0o700, unix.AT_SYMLINK_NOFOLLOW) == nil {
		// The umask took away even the owner's right to read.
		fd, err = unix.Openat(d.fd, name, dirFlags|unix.O_NOFOLLOW, 0)
	}
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return access.apply(fd, 0o700)
}

// retryIfRemoved repeats work that makes a directory and then uses it, since anyone may clear away an empty one in between.
func retryIfRemoved(work func() error) (err error) {
	for range 100 {
		err = work()
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return err
}

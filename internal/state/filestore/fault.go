package filestore

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

var errSymlink = errors.New("it is a symbolic link, which guard does not follow: remove it")

// fault turns a failed system call into an error for a person. It wraps state.ErrUnavailable, except
// for someone else's file or a symlink: those are mistakes, and a fallback would hide them.
func (d *dir) fault(action, name string, err error) error {
	if err == nil {
		return nil
	}
	err = explain(action, d.pathOf(name), err)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errSymlink) {
		return err
	}
	return fmt.Errorf("%w: %w", state.ErrUnavailable, err)
}

// rootFault is fault for the state directory itself. Without that there is no store, whatever the cause.
func rootFault(path string, err error) error {
	return fmt.Errorf("%w: %w; --state-dir chooses another", state.ErrUnavailable, explain("open the state directory", path, err))
}

func explain(action, path string, err error) error {
	var stat unix.Stat_t
	switch {
	case errors.Is(err, unix.ELOOP), errors.Is(err, unix.ENOTDIR):
		if unix.Lstat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFLNK {
			err = errSymlink
		}
	case errors.Is(err, fs.ErrPermission):
		culprit := path
		for unix.Lstat(culprit, &stat) != nil && culprit != filepath.Dir(culprit) {
			culprit = filepath.Dir(culprit)
		}
		subject := "it"
		if culprit != path {
			subject = culprit
		}
		err = fmt.Errorf("%w (%s belongs to %s with mode %04o, and you are %s)",
			err, subject, userName(stat.Uid), stat.Mode&0o7777, userName(uint32(os.Geteuid())))
	}
	return fmt.Errorf("cannot %s %s: %w", action, path, err)
}

func userName(uid uint32) string {
	id := strconv.Itoa(int(uid))
	if account, err := user.LookupId(id); err == nil {
		return account.Username
	}
	return "uid " + id
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

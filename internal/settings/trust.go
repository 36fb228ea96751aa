package settings

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"guard/internal/text"
)

// readTrusted reads a file that only its reader or root could change: whoever writes it chooses the commands that run.
func (s *Settings) readTrusted(path string) (string, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	opened, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer opened.Close()
	var stat unix.Stat_t
	switch err := unix.Fstat(int(opened.Fd()), &stat); {
	case err != nil:
		return "", err
	case stat.Mode&unix.S_IFMT != unix.S_IFREG:
		return "", errors.New("it is not a regular file")
	case stat.Size > maxFileSize:
		return "", fmt.Errorf("it is %d bytes long, and the limit is 1 MiB", stat.Size)
	case s.IsCandidate:
	case !isTrusted(stat.Uid):
		return "", fmt.Errorf("it belongs to uid %d, who is neither you nor root", stat.Uid)
	case stat.Mode&(unix.S_IWGRP|unix.S_IWOTH) != 0:
		return "", fmt.Errorf("others could change it; run: chmod go-w %s", text.Quote(path))
	}
	content := make([]byte, stat.Size)
	_, err = io.ReadFull(opened, content)
	return string(content), err
}

// checkDirectory refuses a directory in which someone else could replace a file.
func (s *Settings) checkDirectory(dir string) error {
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil || s.IsCandidate {
		return err
	}
	// Where each user has a group of their own, the usual umask lets that group write to ~/.config.
	isShared := stat.Mode&unix.S_IWOTH != 0 || stat.Mode&unix.S_IWGRP != 0 && int(stat.Gid) != os.Getegid()
	switch {
	case !isTrusted(stat.Uid):
		return fmt.Errorf("the directory %s belongs to uid %d, who is neither you nor root", dir, stat.Uid)
	case isShared && stat.Mode&unix.S_ISVTX == 0 && !errors.Is(unix.Access(dir, unix.W_OK), unix.EROFS):
		return fmt.Errorf("others could replace it; run: chmod go-w %s", text.Quote(dir))
	}
	return nil
}

func isTrusted(uid uint32) bool { return uid == 0 || int(uid) == os.Geteuid() }

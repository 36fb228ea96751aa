package settings

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/BurntSushi/toml"
	"golang.org/x/sys/unix"

	"guard/internal/state/backend"
	"guard/internal/text"
)

const (
	systemFile  = "/etc/guard/config.toml"
	userFile    = "~/.config/guard/config.toml"
	maxFileSize = 1 << 20
)

// readFiles reads the file that was named, or else the user's and then the system's.
func (s *Settings) readFiles() ([]*file, error) {
	named, isNamed := s.configPath, s.configPath != ""
	if !isNamed {
		named, isNamed = os.LookupEnv("GUARD_CONFIG")
		named = strings.TrimSpace(named)
	}
	switch {
	case !isNamed:
		return readUsualFiles()
	case named == "" || named == os.DevNull:
		return nil, nil
	}
	path, err := backend.AbsolutePath(named)
	if err != nil {
		return nil, err
	}
	f, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return []*file{f}, nil
}

// IgnoreFiles makes this call read no settings file.
func (s *Settings) IgnoreFiles() { s.configPath = os.DevNull }

func readUsualFiles() (files []*file, err error) {
	paths := []string{systemFile}
	if own, err := backend.AbsolutePath(userFile); err == nil {
		paths = []string{own, systemFile}
	}
	for _, path := range paths {
		f, err := readFile(path)
		if err == nil {
			files = append(files, f)
		} else if !isAbsent(path, err) {
			return nil, err
		}
	}
	return files, nil
}

func isAbsent(path string, err error) bool {
	// A service may have a home that it cannot enter, and so no file of its own.
	if errors.Is(err, fs.ErrPermission) && path != systemFile {
		_, err = os.Lstat(path)
		return err != nil
	}
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

func readFile(path string) (*file, error) {
	content, err := readTrusted(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the settings in %s: %w", Shorten(path), err)
	}
	var document map[string]any
	err = toml.Unmarshal(content, &document)
	if syntax, ok := errors.AsType[toml.ParseError](err); ok {
		return nil, fmt.Errorf("%s, line %d: %s", path, syntax.Position.Line, explainSyntax(syntax))
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return newFile(path, document)
}

// explainSyntax adds to the library's words the usual cause: a value that was written as on the command line.
func explainSyntax(syntax toml.ParseError) string {
	message := Shorten(syntax.Message)
	if strings.HasPrefix(message, "expected") || strings.HasPrefix(message, "Invalid") {
		message += `; lines look like [keys."sms:*"], timeout = "1h" and log = true`
	}
	return message
}

// readTrusted reads a file that only its reader or root could change: whoever writes it chooses the commands that run.
func readTrusted(path string) ([]byte, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	opened, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	var stat unix.Stat_t
	switch err := unix.Fstat(int(opened.Fd()), &stat); {
	case err != nil:
		return nil, err
	case stat.Mode&unix.S_IFMT != unix.S_IFREG:
		return nil, errors.New("it is not a regular file")
	case stat.Size > maxFileSize:
		return nil, fmt.Errorf("it is %d bytes long, and the limit is 1 MiB", stat.Size)
	case !isTrusted(stat.Uid):
		return nil, fmt.Errorf("it belongs to uid %d, who is neither you nor root", stat.Uid)
	case stat.Mode&(unix.S_IWGRP|unix.S_IWOTH) != 0:
		return nil, fmt.Errorf("others could change it; run: chmod go-w %s", text.Quote(path))
	}
	if err := checkDirectory(filepath.Dir(path)); err != nil {
		return nil, err
	}
	content := make([]byte, stat.Size)
	_, err = io.ReadFull(opened, content)
	return content, err
}

// checkDirectory refuses a directory in which someone else could replace the file.
func checkDirectory(dir string) error {
	var stat unix.Stat_t
	if err := unix.Stat(dir, &stat); err != nil {
		return err
	}
	// Where each user has a group of their own, the usual umask lets that group write to ~/.config.
	isShared := stat.Mode&unix.S_IWOTH != 0 || stat.Mode&unix.S_IWGRP != 0 && int(stat.Gid) != os.Getegid()
	switch {
	case !isTrusted(stat.Uid):
		return fmt.Errorf("its directory belongs to uid %d, who is neither you nor root", stat.Uid)
	case isShared && stat.Mode&unix.S_ISVTX == 0 && !errors.Is(unix.Access(dir, unix.W_OK), unix.EROFS):
		return fmt.Errorf("others could replace it; run: chmod go-w %s", text.Quote(dir))
	}
	return nil
}

func isTrusted(uid uint32) bool { return uid == 0 || int(uid) == os.Geteuid() }

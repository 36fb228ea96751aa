// Package secret reads the files that keep passwords out of the settings: the PATH of "file:PATH", and env files.
// No error here repeats any part of a file's content.
package secret

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// Prefix marks a value as the path of a file that holds the real one.
const Prefix = "file:"

// maxSize stays under Linux's 128 KiB for one variable.
const maxSize = 100_000

// ErrUnreadable is wrapped by every error of Resolve.
var ErrUnreadable = errors.New("cannot read the secret")

// Resolve returns the line in the file that a value names, or else the value itself.
func Resolve(value string) (string, error) {
	path, isFile := strings.CutPrefix(value, Prefix)
	if !isFile {
		return value, nil
	}
	content, err := read(path)
	content = strings.TrimSpace(content)
	if err == nil && (content == "" || strings.Contains(content, "\n")) {
		err = errors.New("it must hold one line")
	}
	if err != nil {
		return "", fmt.Errorf("%w in %s: %w", ErrUnreadable, path, err)
	}
	return content, nil
}

// read returns a file's text, with no byte order mark and with Unix line ends.
func read(path string) (string, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return "", failure.Err
	}
	defer file.Close()
	// A pipe gives its content once, and each attempt reads the file again.
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() && path != os.DevNull {
		return "", errors.New("it is not a regular file")
	}
	data, err := io.ReadAll(io.LimitReader(file, maxSize+1))
	switch content := string(data); {
	case err != nil:
		return "", err
	case len(content) > maxSize:
		return "", errors.New("it is over the limit of 100,000 bytes")
	case strings.Contains(content, "\x00"):
		return "", errors.New("it holds a NUL byte, as UTF-16 does; save it as UTF-8")
	default:
		return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(content, "\ufeff")), nil
	}
}

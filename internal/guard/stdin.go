package guard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"guard/internal/output"
	"guard/internal/proc"
)

var errInputGone = errors.New("stdin is a pipe, and what earlier attempts read from it is gone; --keep-stdin gives it to every attempt")

func (c *Call) stdin() *os.File { return cmp.Or(c.Stdin, os.Stdin) }

// keepStdin replaces the command's stdin with a copy on disk, if the call asks for that and has no stdin of its own.
func (c *Call) keepStdin(ctx context.Context) (err error) {
	if c.Spec.KeepStdin && c.Stdin == nil {
		c.Stdin, err = CopyStdin(ctx)
	}
	return err
}

// CopyStdin reads stdin to its end, into a private file that has no name and so goes when it is closed.
func CopyStdin(ctx context.Context) (*os.File, error) {
	file, err := output.TempFile("--keep-stdin", false)
	if err != nil {
		return nil, err
	}
	err = abandonable(ctx, func() error {
		_, err := io.Copy(file, os.Stdin)
		if err == nil {
			_, err = file.Seek(0, io.SeekStart)
		}
		return err
	})
	if err != nil {
		_ = file.Close()
		return nil, fmt.Errorf("--keep-stdin cannot keep the input: %w", err)
	}
	return file, nil
}

// input is what can be told of a stream without reading from it.
type input int

const (
	// inputNone is a terminal, a device, or a file or pipe that is at its end.
	inputNone input = iota
	// inputOpen is an empty pipe that someone may yet write to.
	inputOpen
	inputWaiting
)

func peek(stream *os.File) input {
	info, err := stream.Stat()
	switch {
	case err != nil:
	case info.Mode().IsRegular():
		if offset, err := stream.Seek(0, io.SeekCurrent); err == nil && offset < info.Size() {
			return inputWaiting
		}
	case info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0:
		return peekPipe(stream)
	}
	return inputNone
}

func peekPipe(pipe *os.File) (found input) {
	withDescriptor(pipe, func(fd int) {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		if proc.UnreadBytes(fd) > 0 {
			found = inputWaiting
		} else if ready == 0 {
			found = inputOpen
		}
	})
	return found
}

// withDescriptor stands in for Fd, which could switch the stream to blocking mode, for the command too.
func withDescriptor(stream *os.File, use func(fd int)) {
	if raw, err := stream.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

// HasInput reports whether there is something to read on stdin. It reads nothing, and does not wait.
func HasInput() bool { return peek(os.Stdin) == inputWaiting }

// stdinMark is the state of stdin before a run's first attempt.
type stdinMark struct {
	stream *os.File
	// offset is nil unless the stream is a file.
	offset *int64
	// reads tells whether a pipe has been read from. Where it is nil, hadInput has to do.
	reads    *os.File
	hadInput bool
}

func markStdin(stream *os.File) stdinMark {
	if info, err := stream.Stat(); err == nil && info.Mode().IsRegular() {
		if offset, err := stream.Seek(0, io.SeekCurrent); err == nil {
			return stdinMark{stream: stream, offset: &offset}
		}
	}
	// Looking again later would not do: a pipe that cron closes unused looks like one whose input an attempt has taken.
	if found := peek(stream); found != inputNone {
		return stdinMark{reads: watchReads(stream), hadInput: found == inputWaiting}
	}
	return stdinMark{}
}

// rewind puts a file back where it was. For a pipe whose input has been taken, it fails, once.
func (m *stdinMark) rewind() error {
	if m.offset != nil {
		_, err := m.stream.Seek(*m.offset, io.SeekStart)
		return err
	}
	if m.reads == nil && m.hadInput || m.reads != nil && peekPipe(m.reads) == inputWaiting {
		m.close()
		return errInputGone
	}
	return nil
}

func (m *stdinMark) close() {
	if m.reads != nil {
		_ = m.reads.Close()
	}
	*m = stdinMark{}
}

package guard

import (
	"errors"
	"io"
	"os"
)

var (
	errInputGone = errors.New("the command has read from the pipe on stdin, and the next attempt would lack that part; " +
		"--keep-stdin gives all of it to every attempt")
	errInputUnseen = errors.New("guard cannot see whether the command has read from the pipe on stdin; " +
		"add --keep-stdin, or </dev/null if it needs no input")
)

// stdinMark is the state of stdin before a run's first attempt. The zero mark is for a stream that needs none, such as a terminal.
type stdinMark struct {
	file   *os.File
	offset int64

	pipe   *os.File
	unread int
	// reads has something to read once any process has taken bytes from the pipe. It is nil if guard cannot watch the pipe.
	reads *os.File
	// isComplete is set if the pipe's writer had finished, so that the count of unread bytes tells all.
	isComplete bool
}

func markStdin(stream *os.File) stdinMark {
	if offset, err := stream.Seek(0, io.SeekCurrent); err == nil {
		return stdinMark{file: stream, offset: offset}
	}
	if info, err := stream.Stat(); err != nil || !isPipe(info) {
		return stdinMark{}
	}
	mark := stdinMark{pipe: stream, reads: watchReads(stream)}
	// This is how cron's pipe passes, which is root's and is closed unused.
	mark.isComplete = mark.reads == nil && awaitClose(stream)
	mark.unread = unreadBytes(stream)
	return mark
}

// wasRead reports whether guard knows that input has been taken since the mark.
func (m stdinMark) wasRead() bool {
	if m.file != nil {
		offset, _ := m.file.Seek(0, io.SeekCurrent)
		return offset != m.offset
	}
	return m.pipe != nil && unreadBytes(m.pipe) < m.unread || m.reads != nil && unreadBytes(m.reads) > 0
}

// rewind puts stdin back as it was, or says why the next attempt would not get the same input.
func (m stdinMark) rewind() error {
	switch {
	case m.file != nil:
		_, err := m.file.Seek(m.offset, io.SeekStart)
		return err
	case m.wasRead():
		return errInputGone
	case m.pipe != nil && m.reads == nil && !m.isComplete:
		return errInputUnseen
	}
	return nil
}

func (m stdinMark) close() {
	if m.reads != nil {
		_ = m.reads.Close()
	}
}

package guard

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/output"
	"guard/internal/proc"
	"guard/internal/state"
)

// maxPipedInput bounds what guard keeps of a pipe without --keep-stdin, so that an endless one cannot fill the disk.
const maxPipedInput = 256 << 20

// Input is the stdin of a call that is put off or shared, and so cannot simply hand its stdin to the command.
type Input struct {
	// Copy is a private file with no name that holds the input. It is nil if there was none.
	Copy *os.File
	Size int64
	// Digest is the same for the same bytes, and empty for none.
	Digest string
	// Inherited is set if stdin was not meant for this call, and guard has left it unread.
	Inherited bool
}

// TakeInput keeps the input that was given to this call or, with keepStdin, whatever stdin holds.
// If most is not zero, it stops reading once it has more than that.
func TakeInput(ctx context.Context, keepStdin bool, most int64) (*Input, error) {
	var from io.Reader = os.Stdin
	limit := int64(math.MaxInt64 - 1)
	if !keepStdin {
		switch stdinOrigin() {
		case nothing:
			return &Input{}, nil
		case inherited:
			return &Input{Inherited: true}, nil
		case givenFile:
			// The offset stays where it is, since a script may share it.
			from = io.NewSectionReader(os.Stdin, 0, math.MaxInt64)
		case givenPipe:
			limit = maxPipedInput
		}
	}
	input := &Input{}
	if err := Abandonable(ctx, func() error { return input.fill(io.LimitReader(from, cmp.Or(most, limit)+1)) }); err != nil {
		return nil, fmt.Errorf("cannot keep the input on stdin: %w", err)
	}
	if input.Size > limit {
		return nil, fmt.Errorf("the pipe on stdin has over %d MiB, and may have no end; add --keep-stdin to keep it all", limit>>20)
	}
	return input, nil
}

func (in *Input) fill(from io.Reader) (err error) {
	buffered, hash := bufio.NewReader(from), sha256.New()
	if _, err := buffered.Peek(1); err == io.EOF {
		return nil
	}
	if in.Copy, err = output.TempFile("the copy", false); err != nil {
		return err
	}
	if in.Size, err = io.Copy(io.MultiWriter(in.Copy, hash), buffered); err == nil {
		_, err = in.Copy.Seek(0, io.SeekStart)
	}
	in.Digest = hex.EncodeToString(hash.Sum(nil))
	return err
}

// keepStdin takes the input before the call asks for its key, if the call needs all of it by then.
// A call with --defer does not: it takes its input only if it becomes a job.
func (c *Call) keepStdin(ctx context.Context) (err error) {
	if c.Stdin == nil && (c.Spec.KeepStdin || c.Spec.Join) {
		if c.Input, err = TakeInput(ctx, c.Spec.KeepStdin, 0); err == nil {
			c.Stdin = c.Input.Copy
		}
	}
	return err
}

// identify notes in the request which call this is, for those who may join its run.
func (c *Call) identify() {
	if !c.Spec.Log {
		return
	}
	// Finding out whether a stream is only inherited can take time, which a call that merely logs must not spend.
	input := state.NewRunID()
	if info, err := os.Stdin.Stat(); c.Input != nil || err == nil && info.Mode()&fs.ModeCharDevice != 0 {
		input = c.inputDigest()
	}
	c.Request.Holder.Call = c.Spec.Identity(c.program, input)
}

// JobIdentity is that of the job that this call would be, had it been deferred.
func (c *Call) JobIdentity() string { return c.Spec.JobIdentity(c.program, c.inputDigest()) }

// inputDigest tells calls apart by the input that was given to them, and is empty if none was.
// Input that guard has not read is like no other.
func (c *Call) inputDigest() string {
	if c.Input != nil {
		return c.Input.Digest
	}
	if origin := stdinOrigin(); origin == givenFile || origin == givenPipe {
		return state.NewRunID()
	}
	return ""
}

// origin is where this process's stdin comes from.
type origin int

const (
	// nothing is /dev/null.
	nothing origin = iota
	// inherited is a terminal, a loop's own input, or a stream that the caller leaves open.
	inherited
	givenFile
	givenPipe
)

// stdinOrigin reads nothing. In doubt it answers inherited, which can make a job fail but cannot take another's input.
func stdinOrigin() origin {
	info, err := os.Stdin.Stat()
	switch {
	case err != nil:
	case isNull(info):
		return nothing
	case info.Mode().IsRegular():
		// A loop has read a line by now. The parent tells nothing here, as dash makes a command's redirections in itself.
		if offset, err := os.Stdin.Seek(0, io.SeekCurrent); err == nil && offset == 0 {
			return givenFile
		}
	case isPipe(info):
		// A socket's other end cannot be found, so the caller may hold it.
		shares, writes := parentsPartIn(info)
		if !shares && (!writes && info.Mode()&fs.ModeSocket == 0 || isDelivered(os.Stdin)) {
			return givenPipe
		}
	}
	return inherited
}

func isPipe(info fs.FileInfo) bool { return info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) != 0 }

func isNull(info fs.FileInfo) bool {
	null, err := os.Stat(os.DevNull)
	return err == nil && os.SameFile(info, null)
}

const (
	// closeGrace is how long a program that has started guard gets to close its end of stdin.
	closeGrace = 200 * time.Millisecond
	// fullPipe is so much unread input that its writer may have to wait for a reader before it can close.
	fullPipe = 32 << 10
)

// isDelivered reports whether a pipe's writer has finished or is waiting to, as opposed to leaving it open.
func isDelivered(pipe *os.File) bool { return awaitClose(pipe) || unreadBytes(pipe) >= fullPipe }

// awaitClose reports whether a pipe's last writer has gone, or goes within closeGrace.
func awaitClose(pipe *os.File) (closed bool) {
	withDescriptor(pipe, func(fd int) {
		for deadline := time.Now().Add(closeGrace); !closed && time.Now().Before(deadline); {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: pollHangUp}}, int(time.Until(deadline).Milliseconds())+1)
			closed = ready > 0
		}
	})
	return closed
}

func unreadBytes(pipe *os.File) (count int) {
	withDescriptor(pipe, func(fd int) { count = proc.UnreadBytes(fd) })
	return count
}

// withDescriptor stands in for Fd, which could switch the stream to blocking mode, for the command too.
func withDescriptor(stream *os.File, use func(fd int)) {
	if raw, err := stream.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

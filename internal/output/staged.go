package output

import (
	"errors"
	"io"
	"os"
)

// largeOutput is the size at which an attempt's stdout may move into the caller's own file. Calls that share
// one file, as under xargs -P, seldom write so much each, and then do not find it empty.
const largeOutput = 16 << 20

// Staged is the stdout of an attempt that may be retried. It waits in a temporary file, except that a large one goes
// straight into a stdout that is an empty file: a dump then needs no second copy, and can still be taken back.
type Staged struct {
	held   *Held
	stdout io.Writer
	size   int64
	// inPlace reads this process's stdout. It is nil unless the output has moved there.
	inPlace *os.File
}

// Stage makes the temporary file. The writer is that of this process's stdout.
func Stage(stdout io.Writer) (*Staged, error) {
	held, err := Hold("--retry", false)
	if err != nil {
		return nil, err
	}
	return &Staged{held: held, stdout: stdout}, nil
}

func (s *Staged) Write(data []byte) (int, error) {
	if s.size < largeOutput && s.size+int64(len(data)) >= largeOutput && isEmptyFile(os.Stdout) {
		if s.inPlace, _ = os.Open("/dev/stdout"); s.inPlace != nil {
			if err := s.held.Show(s.stdout); err != nil {
				return 0, err
			}
		}
	}
	if s.size += int64(len(data)); s.inPlace != nil {
		return s.stdout.Write(data)
	}
	return s.held.Write(data)
}

func isEmptyFile(file *os.File) bool {
	info, err := file.Stat()
	offset, _ := file.Seek(0, io.SeekCurrent)
	return err == nil && info.Mode().IsRegular() && info.Size() == 0 && offset == 0
}

// Deliver leaves the attempt's output on stdout.
func (s *Staged) Deliver() error {
	if s.inPlace != nil {
		return nil
	}
	return s.held.Show(s.stdout)
}

// Divert sends the attempt's output elsewhere, and makes room for the next. A fault of that other place does not count.
func (s *Staged) Divert(to io.Writer) error {
	if s.inPlace == nil {
		_ = s.held.Show(to)
		s.size = 0
		return s.held.File.Truncate(0)
	}
	defer s.inPlace.Close()
	_, _ = io.CopyN(to, s.inPlace, s.size)
	if info, err := os.Stdout.Stat(); err != nil || info.Size() != s.size {
		return errors.New("another process has written to the file on stdout too, so this attempt's part cannot be taken back")
	}
	s.inPlace, s.size = nil, 0
	_, err := os.Stdout.Seek(0, io.SeekStart)
	return errors.Join(err, os.Stdout.Truncate(0), s.held.File.Truncate(0))
}

// Close drops the temporary file, if there is a Staged.
func (s *Staged) Close() {
	if s != nil {
		s.held.Close()
	}
}

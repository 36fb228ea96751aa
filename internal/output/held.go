package output

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

// Held is output that waits on disk until guard knows where it belongs. A nil *Held holds nothing.
type Held struct {
	File  *os.File
	named bool

	mutex sync.Mutex
	// fault is why the file takes no more, as on a full disk. From then on only the end is kept, in rest.
	fault error
	rest  Tail
}

// Hold makes the file, for the flag that needs it. Unless a hook needs its name it has none, so that a crash leaves nothing behind.
func Hold(flag string, named bool) (*Held, error) {
	file, err := TempFile(flag, named)
	if err != nil {
		return nil, err
	}
	return &Held{File: file, named: named}, nil
}

// Write fails from the first time that the file does.
func (h *Held) Write(data []byte) (stored int, err error) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if h.fault == nil {
		if stored, err = h.File.Write(data); err == nil {
			return stored, nil
		}
		h.fault = fmt.Errorf("%w; set TMPDIR to a directory with more room", err)
	}
	_, _ = h.rest.Write(data[stored:])
	return stored, h.fault
}

// TempFile makes a private file on disk. Its error names what needs the file.
func TempFile(purpose string, named bool) (*os.File, error) {
	// /tmp is often memory.
	onDisk := "/var/tmp"
	if unix.Access(onDisk, unix.W_OK) != nil {
		onDisk = os.TempDir()
	}
	path := filepath.Join(cmp.Or(os.Getenv("TMPDIR"), onDisk), "guard-output-"+state.NewRunID())
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("%s needs a temporary file: %w; set TMPDIR to a writable directory", purpose, err)
	}
	if !named {
		_ = os.Remove(path)
	}
	return file, nil
}

// Show copies what has been written so far.
func (h *Held) Show(to io.Writer) error {
	info, err := h.File.Stat()
	if err == nil {
		_, err = io.CopyBuffer(to, io.NewSectionReader(h.File, 0, info.Size()), make([]byte, 256<<10))
	}
	rest, dropped := h.rest.Bytes()
	if err == nil && dropped > 0 {
		_, err = fmt.Fprintf(to, "\nguard: %d bytes of output were not kept\n", dropped)
	}
	if err == nil && len(rest) > 0 {
		_, err = to.Write(rest)
	}
	return err
}

// Close drops the file.
func (h *Held) Close() {
	if h == nil {
		return
	}
	_ = h.File.Close()
	if h.named {
		_ = os.Remove(h.File.Name())
	}
}

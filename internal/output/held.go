package output

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

// Held is the file of --output-on-failure. A nil *Held holds nothing.
type Held struct {
	File  *os.File
	named bool
}

// Hold makes the file. Unless a hook needs its name it has none, so that a crash leaves nothing behind.
func Hold(named bool) (*Held, error) {
	// /tmp is often memory.
	onDisk := "/var/tmp"
	if unix.Access(onDisk, unix.W_OK) != nil {
		onDisk = os.TempDir()
	}
	path := filepath.Join(cmp.Or(os.Getenv("TMPDIR"), onDisk), "guard-output-"+state.NewRunID())
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("--output-on-failure needs a temporary file: %w; set TMPDIR to a writable directory", err)
	}
	if !named {
		_ = os.Remove(path)
	}
	return &Held{file, named}, nil
}

// Show copies what has been written so far. A reader that has left is no fault.
func (h *Held) Show(to io.Writer) error {
	info, err := h.File.Stat()
	if err == nil {
		_, err = io.Copy(to, io.NewSectionReader(h.File, 0, info.Size()))
	}
	if err != nil && !errors.Is(err, unix.EPIPE) {
		return fmt.Errorf("cannot show the command's output: %w", err)
	}
	return nil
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

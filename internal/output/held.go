package guard

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/proc"
	"guard/internal/state"
)

// heldOutput is the file of --output-on-failure. A nil *heldOutput holds nothing.
type heldOutput struct {
	file  *os.File
	named bool
}

// holdOutput makes the file. Unless a hook needs its name it has none, so that a crash leaves nothing behind.
func holdOutput(named bool) (*heldOutput, error) {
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
	return &heldOutput{file, named}, nil
}

// show copies to stdout what has been written so far.
func (o *heldOutput) show() error {
	info, err := o.file.Stat()
	if err == nil {
		_, err = io.Copy(proc.Stdout, io.NewSectionReader(o.file, 0, info.Size()))
	}
	if err != nil && !errors.Is(err, unix.EPIPE) {
		return fmt.Errorf("cannot show the command's output: %w", err)
	}
	return nil
}

func (o *heldOutput) close() {
	if o == nil {
		return
	}
	_ = o.file.Close()
	if o.named {
		_ = os.Remove(o.file.Name())
	}
}

// showGrace lets ordinary output be shown whole, although the signal that ended the command reaches guard late.
const showGrace = 250 * time.Millisecond

// showOutput gives up on an interrupt, since there may be a gigabyte, or a reader that has stalled.
func (r *run) showOutput() {
	if r.output == nil {
		return
	}
	shown := make(chan error, 1)
	go func() { shown <- r.output.show() }()
	var abandoned <-chan time.Time
	for {
		select {
		case err := <-shown:
			if err != nil {
				r.Observer.Warn(err)
			}
			return
		case received := <-r.Signals.Received():
			if sig := proc.Fatal(received); proc.IsInterrupt(sig) && abandoned == nil {
				r.interrupt, abandoned = sig, time.After(showGrace)
			}
		case <-abandoned:
			return
		}
	}
}

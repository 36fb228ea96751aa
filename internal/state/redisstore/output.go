package redisstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"guard/internal/state"
)

const (
	// outputCap is how much of the end of a job's output is kept.
	outputCap = 1 << 20
	// outputPage is part of the stored format: an offset divided by it names a field.
	outputPage   = 32 << 10
	shipmentSize = 4 * outputPage
	shipInterval = 200 * time.Millisecond
)

// shipper copies the tail of a local file to a job's record. With the file between them,
// a slow or absent server never holds the job up.
type shipper struct {
	store *Store
	key   string
	// writer tells this file's offsets from those of an earlier attempt at the job.
	writer string
	file   *os.File
	// shipped is an offset in file.
	shipped int64
}

// OpenOutput implements state.Logs. The finish function closes the file, if the caller has not.
func (s *Store) OpenOutput(job string) (file *os.File, finish func() error, err error) {
	own, err := os.CreateTemp("", "guard-output-")
	if err == nil {
		file, err = os.OpenFile(own.Name(), os.O_WRONLY|os.O_APPEND, 0)
		if err = errors.Join(err, os.Remove(own.Name())); err != nil {
			_, _ = own.Close(), file.Close()
		}
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot hold the job's output: %w", err)
	}
	sh := &shipper{store: s, key: s.layout.record(state.Ref{Kind: state.Jobs, Name: job}), writer: state.NewRunID(), file: own}

	running, stop := context.WithCancel(s.open)
	var background sync.WaitGroup
	background.Go(func() {
		for sleep(running, shipInterval) {
			_ = sh.ship() // What fails now is sent next time, and finish reports what never was.
		}
	})
	return file, sync.OnceValue(func() error {
		stop()
		background.Wait()
		defer func() { _, _ = own.Close(), file.Close() }()
		return sh.ship()
	}), nil
}

// ship sends what has been written since the last time, or the end of that.
func (sh *shipper) ship() error {
	info, err := sh.file.Stat()
	if err != nil {
		return err
	}
	size := info.Size()
	if size <= sh.shipped {
		return nil
	}
	buffer := make([]byte, min(size-sh.shipped, shipmentSize))
	for offset := max(sh.shipped, size-outputCap); offset < size; offset = sh.shipped {
		n, err := sh.file.ReadAt(buffer, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if n == 0 {
			return nil
		}
		r := script(appendOutputScript, []string{sh.key},
			decimal(outputPage), decimal(outputCap), sh.writer, decimal(offset), string(buffer[:n]))
		if _, err := sh.store.call(sh.store.maxWait(), r); err != nil {
			return err
		}
		sh.shipped = offset + int64(n)
	}
	if size > outputCap {
		freeHead(sh.file, size-outputCap)
	}
	return nil
}

// ReadOutput implements state.Logs.
func (s *Store) ReadOutput(job string, offset int64) (data []byte, start int64, err error) {
	key := s.layout.record(state.Ref{Kind: state.Jobs, Name: job})
	fields, err := s.call(s.maxWait(), script(readOutputScript, []string{key}, decimal(outputPage), decimal(offset)))
	if err != nil {
		return nil, 0, err
	} else if len(fields) != 2 {
		return nil, 0, errStrangeReply
	}
	numbers, err := integers(fields[0])
	if err != nil {
		return nil, 0, err
	}
	return []byte(fields[1]), numbers[0], nil
}

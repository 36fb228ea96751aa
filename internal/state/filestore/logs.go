package filestore

import (
	"bytes"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

// A log is a line for each event: count, time of the last, row and JSON, with spaces between.
// It is cut back only when it reaches maxLogSize, so the cost of an append does not grow.
const (
	maxLineSize  = 512
	maxLogSize   = 3 * state.LogLength * maxLineSize / 2
	eventLayout  = "2006-01-02T15:04:05.000000000Z"
	outputSuffix = ".out"
	outputChunk  = 64 << 10
)

func logSuffix(log state.Log) string { return "." + string(log) }

func formatEvent(event state.Event) []byte {
	return []byte(strconv.Itoa(event.Count) + " " + event.LastAt.Format(eventLayout) + " " + event.Row + " " + string(event.Data) + "\n")
}

func parseEvent(line []byte) (event state.Event, ok bool) {
	fields := strings.SplitN(string(line), " ", 4)
	if len(fields) < 4 || !strings.HasSuffix(fields[3], "}\n") {
		return event, false
	}
	event.Row, event.Data = fields[2], []byte(strings.TrimSuffix(fields[3], "\n"))
	event.Count, _ = strconv.Atoi(fields[0])
	event.LastAt, _ = time.Parse(eventLayout, fields[1])
	return event, event.Count > 0
}

func (r *record) appendEvent(event state.Event, now time.Time) error {
	name := r.hash + logSuffix(event.Log)
	fd, err := r.shard.openOrCreate(name, unix.O_RDWR)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	size, err := sizeOf(fd)
	if err != nil {
		return err
	}
	tail, err := readAt(fd, max(0, size-2*maxLineSize), min(size, 2*maxLineSize))
	if err != nil {
		return err
	}
	// Anything after the last line end is the stump of a failed write, and is written over.
	whole := bytes.LastIndexByte(tail, '\n') + 1
	offset := size - int64(len(tail)-whole)
	event.Count, event.LastAt = 1, now
	if event.Row != "" && whole > 0 {
		line := tail[bytes.LastIndexByte(tail[:whole-1], '\n')+1 : whole]
		if newest, ok := parseEvent(line); ok && newest.Row == event.Row {
			event.Count, event.Data = newest.Count+1, newest.Data
			offset -= int64(len(line))
		}
	}
	line := formatEvent(event)
	if whole == 0 && offset > 0 {
		// The stump is longer than the tail, as after a power cut, so it is closed off instead.
		line = append([]byte("\n"), line...)
	}
	if err := writeAt(fd, offset, line); err != nil || size < maxLogSize {
		return err
	}
	data, err := readAll(fd)
	if err != nil {
		return err
	}
	lines := bytes.SplitAfter(data, []byte("\n"))
	return r.shard.replace(name, bytes.Join(lines[max(0, len(lines)-1-state.LogLength):], nil), false)
}

func (s *Store) openShard(ref state.Ref, mode openMode) (shard *dir, hash string, err error) {
	hash = hashOf(ref)
	shard, err = s.open(ref.Kind, mode, string(ref.Kind), shardOf(hash))
	return shard, hash, err
}

// Events implements state.Logs.
func (s *Store) Events(ref state.Ref, log state.Log) ([]state.Event, error) {
	shard, hash, err := s.openShard(ref, existing)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	defer shard.close()
	data, err := shard.read(hash + logSuffix(log))
	var events []state.Event
	for line := range bytes.Lines(data) {
		if event, ok := parseEvent(line); ok {
			event.Log = log
			events = append(events, event)
		}
	}
	return events, err
}

// OpenOutput implements state.Logs.
func (s *Store) OpenOutput(job string) (*os.File, func() error, error) {
	shard, hash, err := s.openShard(state.Ref{Kind: state.Jobs, Name: job}, create)
	if err != nil {
		return nil, nil, err
	}
	defer shard.close()
	file, err := shard.openAppending(hash + outputSuffix)
	return file, func() error { return file.Close() }, err
}

// OpenWorkerLog opens the file to which a background worker writes.
func (s *Store) OpenWorkerLog() (*os.File, error) {
	area, err := s.area(state.Workers, create)
	if err != nil {
		return nil, err
	}
	defer area.close()
	return area.openAppending("worker.log")
}

func (d *dir) openAppending(name string) (*os.File, error) {
	fd, err := d.openOrCreate(name, unix.O_WRONLY|unix.O_APPEND)
	if err != nil {
		return nil, err
	}
	_ = unix.SetNonblock(fd, false)
	return os.NewFile(uintptr(fd), d.pathOf(name)), nil
}

// ReadOutput implements state.Logs.
func (s *Store) ReadOutput(job string, offset int64) ([]byte, int64, error) {
	shard, hash, err := s.openShard(state.Ref{Kind: state.Jobs, Name: job}, existing)
	if err != nil {
		return nil, offset, ignoreMissing(err)
	}
	defer shard.close()
	fd, err := shard.openFile(hash+outputSuffix, unix.O_RDONLY)
	if err != nil {
		return nil, offset, ignoreMissing(err)
	}
	defer unix.Close(fd)
	data, err := readAt(fd, offset, outputChunk)
	return data, offset, shard.fault("read", hash+outputSuffix, err)
}

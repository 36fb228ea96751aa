package filestore

import (
	"bytes"
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

// A log is a line for each event: count, time of the last, row and JSON, with spaces between.
// It is cut back only when it reaches maxLogSize, so the cost of an append does not grow.
const (
	maxLineSize = 512
	maxLogSize  = 3 * state.LogLength * maxLineSize / 2
	eventLayout = "2006-01-02T15:04:05.000000000Z"
)

func logSuffix(log state.EventLog) string { return "." + string(log) }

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

// logEnd is where a log's last whole line ends. Anything after it is from a failed write, and is written over.
type logEnd struct {
	offset int64
	// lastLine is nil if no line ends near the end of the file.
	lastLine []byte
}

func readEnd(fd int) (logEnd, error) {
	size, err := sizeOf(fd)
	if err != nil {
		return logEnd{}, err
	}
	start := max(0, size-2*maxLineSize)
	tail, err := readAt(fd, start, size-start)
	whole := bytes.LastIndexByte(tail, '\n') + 1
	end := logEnd{offset: start + int64(whole)}
	if whole > 0 {
		end.lastLine = tail[bytes.LastIndexByte(tail[:whole-1], '\n')+1 : whole]
	}
	return end, err
}

func (r *record) appendEvent(event state.Event, now time.Time) error {
	name := r.hash + logSuffix(event.Log)
	fd, err := r.shard.openOrCreate(name, unix.O_RDWR)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	end, err := readEnd(fd)
	if err != nil {
		return err
	}
	offset := end.offset
	event.Count, event.LastAt = 1, now
	if newest, ok := parseEvent(end.lastLine); ok && event.Row != "" && newest.Row == event.Row {
		event.Count, event.Data = newest.Count+1, newest.Data
		offset -= int64(len(end.lastLine))
	}
	line := formatEvent(event)
	if end.lastLine == nil && offset > 0 {
		// The broken line is too long to write over, as after a power cut, so it is closed off instead.
		line = append([]byte("\n"), line...)
	}
	if err := writeAt(fd, offset, line); err != nil || end.offset < maxLogSize {
		return err
	}
	data, err := readAll(fd)
	if err != nil {
		return err
	}
	lines := bytes.SplitAfter(data, []byte("\n"))
	if err := r.shard.createDraft(name+draftSuffix, bytes.Join(lines[max(0, len(lines)-1-state.LogLength):], nil), false); err != nil {
		return err
	}
	return r.shard.rename(name+draftSuffix, name)
}

// Events implements state.Logs.
func (s *Store) Events(_ context.Context, ref state.Ref, log state.EventLog) ([]state.Event, error) {
	hash := hashOf(ref)
	shard, err := s.openShard(ref.Kind, hash, existing)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	defer shard.close()
	return readEvents(shard, hash, log, time.Time{})
}

// EachWithEvents implements state.Logs.
func (s *Store) EachWithEvents(ctx context.Context, kind state.Kind, since time.Time, visit func(state.Snapshot, []state.Event) error) error {
	return s.eachRecord(ctx, kind, func(shard *dir, hash string, snapshot state.Snapshot) error {
		if snapshot.Err != nil {
			return visit(snapshot, nil)
		}
		runs, runsErr := readEvents(shard, hash, state.RunLog, since)
		refusals, refusalsErr := readEvents(shard, hash, state.RefusalLog, since)
		snapshot.Err = cmp.Or(runsErr, refusalsErr)
		return visit(snapshot, append(runs, refusals...))
	})
}

// readEvents gives the events that are not before since. Of a log that ends earlier, it reads only the end.
func readEvents(shard *dir, hash string, log state.EventLog, since time.Time) ([]state.Event, error) {
	name := hash + logSuffix(log)
	fd, err := shard.openFile(name, unix.O_RDONLY)
	if err != nil {
		return nil, ignoreMissing(err)
	}
	defer unix.Close(fd)
	if end, err := readEnd(fd); err == nil {
		if newest, ok := parseEvent(end.lastLine); ok && newest.LastAt.Before(since) {
			return nil, nil
		}
	}
	data, err := readAll(fd)
	var events []state.Event
	for line := range bytes.Lines(data) {
		if event, ok := parseEvent(line); ok && !event.LastAt.Before(since) {
			event.Log = log
			events = append(events, event)
		}
	}
	return events, shard.fault("read", name, err)
}

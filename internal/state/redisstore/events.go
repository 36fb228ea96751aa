package redisstore

import (
	"context"
	"strings"
	"time"

	"guard/internal/state"
)

// Events implements state.Logs.
func (s *Store) Events(ctx context.Context, ref state.Ref, log state.Log) ([]state.Event, error) {
	lines, err := s.call(ctx, script(eventsScript, []string{s.layout.record(ref)}, string(log)))
	if err != nil {
		return nil, err
	}
	var events []state.Event
	for _, line := range lines {
		// One damaged event must not hide the others.
		if event, ok := parseEvent(log, line); ok {
			events = append(events, event)
		}
	}
	return events, nil
}

func parseEvent(log state.Log, line string) (event state.Event, ok bool) {
	fields := strings.SplitN(line, " ", 4)
	if len(fields) != 4 {
		return state.Event{}, false
	}
	numbers, err := integers(fields[:2]...)
	if err != nil {
		return state.Event{}, false
	}
	return state.Event{
		Log:    log,
		Count:  int(numbers[0]),
		LastAt: time.UnixMicro(numbers[1]),
		Row:    fields[2],
		Data:   []byte(fields[3]),
	}, true
}

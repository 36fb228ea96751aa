package redisstore

import (
	"context"
	"strconv"
	"strings"
	"time"

	"guard/internal/state"
)

const (
	// batchEvents bounds the memory of a listing. A record with more events is read again by itself.
	batchEvents = 50
	allEvents   = -1
	// statusMore is what events.lua answers when a record has more events than were asked for.
	statusMore = "more"
)

func readEvents(key string, since time.Time, most int, logs ...state.EventLog) *serverCall {
	roundedUp := since.Add(time.Microsecond - 1).UnixMicro()
	arguments := []string{decimal(roundedUp), strconv.Itoa(most)}
	for _, log := range logs {
		arguments = append(arguments, string(log))
	}
	return script(eventsScript, []string{key}, arguments...)
}

// Events implements state.Logs.
func (s *Store) Events(ctx context.Context, ref state.Ref, log state.EventLog) ([]state.Event, error) {
	read, err := s.describe(ctx, readEvents(s.layout.record(ref), time.Time{}, allEvents, log))
	return parseEvents(read.rest), err
}

// EachWithEvents implements state.Logs.
func (s *Store) EachWithEvents(ctx context.Context, kind state.Kind, since time.Time, visit func(state.Snapshot, []state.Event) error) error {
	ask := func(key string, most int) *serverCall {
		return readEvents(key, since, most, state.RunLog, state.RefusalLog)
	}
	return s.scan(ctx, kind, func(key string) *serverCall { return ask(key, batchEvents) }, func(batch []description) error {
		for _, read := range batch {
			if read.status == statusMore {
				var err error
				if read, err = s.describe(ctx, ask(read.versions[0].Place, allEvents)); err != nil {
					return err
				} else if read.versions[0].Data == nil {
					continue
				}
			}
			if err := visit(read.versions[0].Snapshot, parseEvents(read.rest)); err != nil {
				return err
			}
		}
		return nil
	})
}

// parseEvents skips a damaged event, which must not hide the others.
func parseEvents(lines []string) []state.Event {
	var events []state.Event
	for _, line := range lines {
		fields := strings.SplitN(line, " ", 5)
		if len(fields) != 5 {
			continue
		}
		if numbers, err := integers(fields[1:3]...); err == nil {
			events = append(events, state.Event{
				Log:    state.EventLog(fields[0]),
				Count:  int(numbers[0]),
				LastAt: time.UnixMicro(numbers[1]),
				Row:    fields[3],
				Data:   []byte(fields[4]),
			})
		}
	}
	return events
}

package redisstore

import (
	"context"
	"strconv"
	"strings"
	"time"

	"guard/internal/state"
)

func parseEntry(member string) (entry state.DueJob, ok bool) {
	due, job, _ := strings.Cut(member, ":")
	millis, err := strconv.ParseInt(due, 10, 64)
	return state.DueJob{Job: job, Due: time.UnixMilli(millis)}, err == nil
}

// Due implements state.DueIndex.
func (s *Store) Due(ctx context.Context) (entries []state.DueJob, sleep time.Duration, err error) {
	fields, err := s.call(ctx, script(dueScript, []string{s.layout.dueIndex()}))
	if err != nil {
		return nil, 0, err
	} else if len(fields) < 2 {
		return nil, 0, errStrangeReply
	}
	now, err := integers(fields[0])
	if err != nil {
		return nil, 0, err
	}
	for _, member := range fields[2:] {
		if entry, ok := parseEntry(member); ok {
			entries = append(entries, entry)
		}
	}
	if fields[1] == "" {
		return entries, state.Forever, nil
	}
	// Only a foreign member can be unreadable or disagree with its score, and it must not stall the queue.
	if next, ok := parseEntry(fields[1]); ok && next.Due.UnixMicro() > now[0] {
		return entries, next.Due.Sub(time.UnixMicro(now[0])), nil
	}
	return entries, pollInterval, nil
}

// Any implements state.DueIndex. It prefers the next entry to come due.
func (s *Store) Any(ctx context.Context) (state.DueJob, error) {
	fields, err := s.call(ctx, script(dueScript, []string{s.layout.dueIndex()}))
	if err != nil || len(fields) == 0 {
		return state.DueJob{}, err
	}
	for _, member := range fields[1:] {
		if entry, ok := parseEntry(member); ok {
			return entry, nil
		}
	}
	return state.DueJob{}, nil
}

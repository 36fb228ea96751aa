package redisstore

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"guard/internal/state"
)

// indexEdit changes one member of the due index or of a list. It is what indexes.lua takes.
type indexEdit struct {
	key    string
	Member string `json:"member"`
	Remove bool   `json:"remove,omitempty"`
	// Due is set in the due index, and Keep on a list whose members expire.
	Due  *int64 `json:"due,omitempty"`
	Keep *int64 `json:"keep,omitempty"`
}

// indexEdits puts removals first. A member of the due index repeats its time, so that removing a job's old entry cannot remove its new one.
func (s *Store) indexEdits(job string, change state.Change) (edits []indexEdit) {
	for i, due := range []time.Time{change.Dequeue, change.Enqueue} {
		if !due.IsZero() {
			edits = append(edits, indexEdit{key: s.layout.dueIndex(), Member: decimal(due.UnixMilli()) + ":" + job, Remove: i == 0, Due: new(due.UnixMilli())})
		}
	}
	var keep *int64
	if change.Data != nil && change.Keep != state.Forever {
		keep = new(milliseconds(change.Keep))
	}
	for i, members := range [][]state.Member{change.Unlist, change.List} {
		for _, member := range members {
			edits = append(edits, indexEdit{key: s.layout.list(member.List), Member: member.Job, Remove: i == 0, Keep: keep})
		}
	}
	return edits
}

// sendApart makes a commit key by key, which is all that a cluster allows while it moves the queue's slot.
// As on files, a crash in between leaves an index with a member too many, which readers drop, and never with one too few.
func (s *Store) sendApart(ctx context.Context, c *commit) error {
	edits := c.wire.Indexes
	if err := s.editIndexes(ctx, slices.DeleteFunc(slices.Clone(edits), func(e indexEdit) bool { return e.Remove })); err != nil {
		return err
	}
	c.wire.Indexes = nil
	if err := s.send(ctx, c); err != nil || c.status != statusApplied {
		return err
	}
	// The additions are made again, as a worker may have dropped one while its job was missing.
	err := s.editIndexes(ctx, edits)
	if dequeued := slices.IndexFunc(edits, func(e indexEdit) bool { return e.Remove && e.Due != nil }); err == nil && dequeued >= 0 {
		// Likewise, a later change of the job may have added the very entry that was just removed.
		var read description
		if read, err = s.describe(ctx, readRecord(c.keys[0])); err == nil && strings.TrimSuffix(read.versions[0].revision, "-") != c.wire.Token {
			edits[dequeued].Remove = false
			err = s.editIndexes(ctx, edits[dequeued:][:1])
		}
	}
	if err != nil && !errors.Is(err, state.ErrUnconfirmed) {
		return fmt.Errorf("%w; %w", err, state.ErrUnconfirmed)
	}
	return err
}

func (s *Store) editIndexes(ctx context.Context, edits []indexEdit) error {
	calls := make([]*serverCall, len(edits))
	for i, edit := range edits {
		encoded, _ := json.Marshal(edit) // Strings and integers always encode.
		calls[i] = script(indexesScript+editIndexScript, []string{edit.key}, string(encoded))
		calls[i].mustReplicate = true
	}
	err := s.write(ctx, s.maxWait(), calls...)
	for i := 0; err == nil && i < len(calls); i++ {
		err = calls[i].err
	}
	return err
}

package filestore

import (
	"bytes"
	"errors"
	"strings"
	"time"

	"guard/internal/state"
)

// sweepSize bounds what one call does for other records. Above one, sweeps outrun new keys.
const sweepSize = 16

// A record remembers its entry in the expiry index in a last field, which only this package sees.
const (
	expiryField  = `,"review_at":"`
	expiryLayout = "2006-01-02T15:04:05.000Z"
	expiryEnd    = "\"}\n"
)

func splitExpiry(raw []byte) (data []byte, expiresAt time.Time) {
	start := len(raw) - len(expiryField) - len(expiryLayout) - len(expiryEnd)
	if start < 1 || !bytes.HasPrefix(raw[start:], []byte(expiryField)) {
		return raw, time.Time{}
	}
	expiresAt, err := time.Parse(expiryLayout+expiryEnd, string(raw[start+len(expiryField):]))
	if err != nil {
		return raw, time.Time{}
	}
	return append(raw[:start], '}'), expiresAt
}

func joinExpiry(data []byte, expiresAt time.Time) []byte {
	if expiresAt.IsZero() {
		return data
	}
	return append(data[:len(data)-1:len(data)-1], expiryField+expiresAt.Format(expiryLayout)+expiryEnd...)
}

// write stores the record, and sees that it is swept no later than it expires. An entry that is
// merely early stays, so a key in steady use touches the index once in its whole Keep.
func (r *record) write(change state.Change, now time.Time) error {
	var expiresAt time.Time
	if change.Keep != state.Forever {
		expiresAt = now.Add(change.Keep + time.Millisecond - 1).Truncate(time.Millisecond)
		if r.expiresAt.After(now) && !r.expiresAt.After(expiresAt) {
			expiresAt = r.expiresAt
		} else if err := expiryIndexOf(r.area, r.kind).add(expiresAt, r.hash, false); err != nil {
			return err
		}
	}
	if r.data == nil && change.Durable {
		if err := r.syncParents(); err != nil {
			return err
		}
	}
	if err := r.shard.replace(r.hash+recordSuffix, joinExpiry(change.Data, expiresAt), change.Durable); err != nil {
		return err
	}
	if !expiresAt.Equal(r.expiresAt) {
		r.removeExpiryEntry()
	}
	return nil
}

func (r *record) removeExpiryEntry() {
	if !r.expiresAt.IsZero() {
		expiryIndexOf(r.area, r.kind).remove(r.expiresAt, r.hash)
	}
}

func expiryIndexOf(area *dir, kind state.Kind) wheel { return wheel{area, "review-" + string(kind)} }

// Sweep implements state.Records.
func (s *Store) Sweep(kind state.Kind, edit state.Edit) error {
	area, err := s.area(kind, existing)
	if err != nil {
		return ignoreMissing(err)
	}
	defer area.close()
	index := expiryIndexOf(area, kind)
	entries, _, err := index.due(s.now(), sweepSize)
	for _, entry := range entries {
		if len(entry.name) == hashLength {
			_, updateErr := s.update(area, state.Ref{Kind: kind}, entry.name, ifStored(edit))
			err = errors.Join(err, updateErr)
		}
		// Even after a failure: a record that cannot be swept must not block all the others.
		index.remove(entry.at, entry.name)
	}
	return err
}

func ifStored(edit state.Edit) state.Edit {
	return func(snapshot state.Snapshot) (state.Change, error) {
		if snapshot.Data == nil {
			return state.Change{}, nil
		}
		return edit(snapshot)
	}
}

// UpdateAll implements state.Records. It carries on past a record that fails.
func (s *Store) UpdateAll(kind state.Kind, edit state.Edit) error {
	area, err := s.area(kind, existing)
	if err != nil {
		return ignoreMissing(err)
	}
	defer area.close()
	var first error
	note := func(err error) error {
		if first == nil {
			first = err
		}
		return nil
	}
	err = s.eachShard(kind, func(shard *dir, names []string) error {
		for _, name := range names {
			if hash, ok := recordHash(name); ok {
				_, err := s.update(area, state.Ref{Kind: kind}, hash, ifStored(edit))
				_ = note(err)
			} else if strings.HasSuffix(name, draftSuffix) || strings.HasSuffix(name, damagedSuffix) {
				_ = note(removeLocked(shard, name))
			}
		}
		return nil
	}, note)
	return errors.Join(err, first, s.clearDeadPresences(area, kind))
}

func removeLocked(shard *dir, name string) error {
	unlock, err := shard.lock()
	if err != nil {
		return err
	}
	defer unlock()
	shard.remove(name)
	return nil
}

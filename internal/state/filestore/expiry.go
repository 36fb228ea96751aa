package filestore

import (
	"bytes"
	"context"
	"errors"
	"time"

	"guard/internal/state"
)

// sweepSize is the most records that one call sweeps. A call adds at most a few, so the sweeps keep up.
const sweepSize = 16

// A record remembers its entry in the expiry index in a last field, which only this package sees.
const (
	expiryField  = `,"review_at":"`
	expiryLayout = "2006-01-02T15:04:05.000Z"
	expiryEnd    = "\"}\n"
)

func splitExpiry(raw []byte) (data []byte, expiresAt time.Time) {
	raw = bytes.TrimRight(raw, " ")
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

// addExpiryEntry sees that the record is swept no later than it expires. An entry that is
// merely early stays, so a key in steady use touches the index once in its whole Keep.
func (r *record) addExpiryEntry(now time.Time) error {
	if r.change.Keep == state.Forever {
		return nil
	}
	needed := now.Add(r.change.Keep + time.Millisecond - 1).Truncate(time.Millisecond)
	if r.expiresAt.After(now) {
		r.nextExpiry = r.expiresAt
		if !r.expiresAt.After(needed) {
			return nil
		}
	}
	err := expiryIndexOf(r.area, r.kind).add(needed, r.hash, false)
	if err == nil {
		r.nextExpiry = needed
	} else if r.change.Urgent && isFull(err) {
		// The record is swept late, or else stays until it is written again or pruned.
		return nil
	}
	return err
}

func (r *record) removeExpiryEntry() {
	if !r.expiresAt.IsZero() {
		expiryIndexOf(r.area, r.kind).remove(r.expiresAt, r.hash)
	}
}

func expiryIndexOf(area *dir, kind state.Kind) wheel { return wheel{area, "review-" + string(kind)} }

// Sweep implements state.Records.
func (s *Store) Sweep(ctx context.Context, kind state.Kind, edit state.Edit) error {
	area, err := s.area(kind, existing)
	if err != nil {
		return ignoreMissing(err)
	}
	defer area.close()
	index := expiryIndexOf(area, kind)
	entries, _, err := index.due(s.now(), sweepSize)
	for _, entry := range entries {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		sweepErr := s.sweepRecord(ctx, area, kind, entry.name, edit)
		if _, isHeld := errors.AsType[*state.HeldError](sweepErr); isHeld {
			continue
		}
		// The entry goes even after a failure, or a few bad records would block the sweep of all others.
		index.remove(entry.at, entry.name)
		err = errors.Join(err, sweepErr)
	}
	return err
}

func (s *Store) sweepRecord(ctx context.Context, area *dir, kind state.Kind, hash string, edit state.Edit) error {
	if len(hash) != hashLength {
		return nil
	}
	locked, err := tryLock(area, shardPath(kind, hash))
	if err != nil {
		return err
	}
	defer locked.release()
	_, err = s.updateStored(ctx, area, locked, kind, hash, edit)
	return err
}

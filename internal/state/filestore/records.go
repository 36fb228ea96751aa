package filestore

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

const (
	recordSuffix  = ".json"
	damagedSuffix = ".damaged"
)

// parseRecord takes off what the store has added to a record: the padding and the time of expiry.
func parseRecord(raw []byte) (data []byte, expiresAt time.Time) {
	trimmed := bytes.Trim(raw, " ")
	if len(trimmed) == 0 {
		return raw[:0], time.Time{} // This is nil only for a missing file.
	}
	return splitExpiry(trimmed)
}

// Read implements state.Records.
func (s *Store) Read(_ context.Context, ref state.Ref) (state.Snapshot, error) {
	hash := hashOf(ref)
	data, place, err := s.peek(ref.Kind, hash)
	return s.unlockedSnapshot(ref.Kind, hash, data, place), err
}

// lacksRecord takes one system call. If in doubt, it is false.
func (s *Store) lacksRecord(kind state.Kind, hash string) bool {
	var stat unix.Stat_t
	return errors.Is(unix.Lstat(filepath.Join(s.areaPath(kind), shardPath(kind, hash), hash+recordSuffix), &stat), unix.ENOENT)
}

func (s *Store) peek(kind state.Kind, hash string) (data []byte, place string, err error) {
	shard, err := s.openShard(kind, hash, existing)
	if err != nil {
		return nil, s.path, ignoreMissing(err)
	}
	defer shard.close()
	raw, err := shard.readSettled(hash + recordSuffix)
	data, _ = parseRecord(raw)
	return data, shard.pathOf(hash + recordSuffix), err
}

func (s *Store) snapshot(kind state.Kind, hash string, data []byte, place string) state.Snapshot {
	return state.Snapshot{
		Data:    data,
		Now:     s.now(),
		Place:   place,
		Present: func(run state.Occupant) bool { return s.present(kind, hash, run) },
		Holders: func() []state.Occupant { return s.holders(kind, hash) },
		Note:    func(id string) []byte { return s.note(kind, hash, id) },
		Tallies: func() map[string]int { return s.tallies(kind, hash) },
	}
}

// unlockedSnapshot is for data that may be stale. If the record has changed since it was read, a run that
// is gone may have ended properly meanwhile. It then counts as present, or the reader would take it for one that died.
func (s *Store) unlockedSnapshot(kind state.Kind, hash string, data []byte, place string) state.Snapshot {
	snapshot := s.snapshot(kind, hash, data, place)
	snapshot.Present = func(run state.Occupant) bool {
		if s.present(kind, hash, run) {
			return true
		}
		current, _, _ := s.peek(kind, hash)
		return !bytes.Equal(current, data)
	}
	return snapshot
}

// Each implements state.Records.
func (s *Store) Each(ctx context.Context, kind state.Kind, visit func(state.Snapshot) error) error {
	return s.eachRecord(ctx, kind, func(_ *dir, _ string, snapshot state.Snapshot) error { return visit(snapshot) })
}

// eachRecord gives only a snapshot with the error for a shard that cannot be read.
func (s *Store) eachRecord(ctx context.Context, kind state.Kind, visit func(shard *dir, hash string, snapshot state.Snapshot) error) error {
	return s.eachShard(kind, func(shard *dir, names []string) error {
		for _, name := range names {
			hash, ok := strings.CutSuffix(name, recordSuffix)
			if !ok || len(hash) != hashLength {
				continue
			}
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			raw, err := shard.readSettled(name)
			data, _ := parseRecord(raw)
			if data == nil && err == nil {
				continue
			}
			snapshot := s.unlockedSnapshot(kind, hash, data, shard.pathOf(name))
			snapshot.Err = err
			if err := visit(shard, hash, snapshot); err != nil {
				return err
			}
		}
		return nil
	}, func(err error) error { return visit(nil, "", state.Snapshot{Err: err}) })
}

// eachShard passes each shard with its names to visit, or the reason why it is unreadable to skip.
func (s *Store) eachShard(kind state.Kind, visit func(*dir, []string) error, skip func(error) error) error {
	shards, err := s.open(kind, existing, string(kind))
	if err != nil {
		return ignoreMissing(err)
	}
	defer shards.close()
	visitOne := func(name string) error {
		shard, err := shards.sub(existing, name)
		if err != nil {
			return skip(err)
		}
		defer shard.close()
		names, err := shard.settledNames()
		if err != nil {
			return skip(err)
		}
		return visit(shard, names)
	}
	names, err := shards.names()
	for _, name := range names {
		if err == nil && len(name) == 2 {
			err = visitOne(name)
		}
	}
	return err
}

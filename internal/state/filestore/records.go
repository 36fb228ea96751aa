package filestore

import (
	"bytes"
	"strings"
	"time"

	"guard/internal/state"
)

const (
	recordSuffix  = ".json"
	damagedSuffix = ".damaged"
)

// record is one record's file, as it was read.
type record struct {
	area, shard *dir
	kind        state.Kind
	hash        string
	data        []byte
	// expiresAt is the record's place in the expiry index, or zero.
	expiresAt time.Time
}

func readRecord(area, shard *dir, kind state.Kind, hash string) (*record, error) {
	raw, err := shard.read(hash + recordSuffix)
	r := &record{area: area, shard: shard, kind: kind, hash: hash}
	r.data, r.expiresAt = splitExpiry(raw)
	return r, err
}

// Read implements state.Records.
func (s *Store) Read(ref state.Ref) (state.Snapshot, error) {
	hash := hashOf(ref)
	data, place, err := s.peek(ref.Kind, hash)
	return s.unlockedSnapshot(ref.Kind, hash, data, place), err
}

func (s *Store) peek(kind state.Kind, hash string) (data []byte, place string, err error) {
	shard, err := s.open(kind, existing, string(kind), shardOf(hash))
	if err != nil {
		return nil, s.path, ignoreMissing(err)
	}
	defer shard.close()
	r, err := readRecord(nil, shard, kind, hash)
	return r.data, shard.pathOf(hash + recordSuffix), err
}

func (s *Store) snapshot(kind state.Kind, hash string, data []byte, place string) state.Snapshot {
	return state.Snapshot{
		Data:    data,
		Now:     s.now(),
		Place:   place,
		Present: func(run state.Run) bool { return s.present(kind, hash, run) },
		Holders: func() []state.Run { return s.holders(kind, hash) },
	}
}

// unlockedSnapshot does not mistake a run that has ended properly since the read for one that died.
func (s *Store) unlockedSnapshot(kind state.Kind, hash string, data []byte, place string) state.Snapshot {
	snapshot := s.snapshot(kind, hash, data, place)
	snapshot.Present = func(run state.Run) bool {
		if s.present(kind, hash, run) {
			return true
		}
		current, _, _ := s.peek(kind, hash)
		return bytes.Contains(data, []byte(run.ID)) && !bytes.Contains(current, []byte(run.ID))
	}
	return snapshot
}

// Each implements state.Records.
func (s *Store) Each(kind state.Kind, visit func(state.Snapshot) error) error {
	return s.eachShard(kind, func(shard *dir, names []string) error {
		for _, name := range names {
			hash, ok := recordHash(name)
			if !ok {
				continue
			}
			r, err := readRecord(nil, shard, kind, hash)
			if r.data == nil && err == nil {
				continue
			}
			snapshot := s.unlockedSnapshot(kind, hash, r.data, shard.pathOf(name))
			snapshot.Err = err
			if err := visit(snapshot); err != nil {
				return err
			}
		}
		return nil
	}, func(err error) error { return visit(state.Snapshot{Err: err}) })
}

func recordHash(name string) (string, bool) {
	hash, ok := strings.CutSuffix(name, recordSuffix)
	return hash, ok && len(hash) == hashLength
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
		names, err := shard.names()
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

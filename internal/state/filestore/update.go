package filestore

import (
	"context"

	"guard/internal/state"
)

// Update implements state.Records.
func (s *Store) Update(ctx context.Context, refs []state.Ref, edit func([]state.Snapshot) ([]state.Change, error)) ([]state.Presence, error) {
	kind := state.Keys
	var shards []string
	for _, ref := range refs {
		if !ref.ReadOnly {
			kind, shards = ref.Kind, append(shards, shardPath(ref.Kind, hashOf(ref)))
		}
	}
	area, err := s.area(kind, create)
	if err != nil {
		return nil, err
	}
	defer area.close()
	locked, err := s.lock(ctx, area, shards...)
	if err != nil {
		return nil, err
	}
	defer locked.release()

	records, snapshots, now := make([]*record, len(refs)), make([]state.Snapshot, len(refs)), s.now()
	for i, ref := range refs {
		if ref.ReadOnly {
			records[i] = &record{} // Its zero change does nothing.
			snapshots[i], err = s.readIfStored(ctx, ref)
		} else {
			records[i], snapshots[i], err = s.readLocked(area, locked, kind, hashOf(ref))
		}
		if err != nil {
			return nil, err
		}
		snapshots[i].Now = now
	}
	changes, err := edit(snapshots)
	if err != nil {
		return nil, err
	}
	for i, ref := range refs {
		if !ref.ReadOnly {
			records[i].name, records[i].change = ref.Name, changes[i]
		}
	}
	if err := s.apply(ctx, records...); err != nil {
		return nil, err
	}
	presences := make([]state.Presence, len(refs))
	for i, r := range records {
		presences[i] = r.presence
	}
	return presences, nil
}

// updateStored updates one locked record, unless it has gone. It works from the hash, since a scan does not know the name.
func (s *Store) updateStored(ctx context.Context, area *dir, locked *locks, kind state.Kind, hash string, edit state.Edit) (deleted bool, err error) {
	r, snapshot, err := s.readLocked(area, locked, kind, hash)
	if err != nil || r.data == nil {
		return false, err
	}
	r.change, err = edit(snapshot)
	if err == nil {
		err = s.apply(ctx, r)
	}
	return err == nil && r.change.Delete, err
}

func (s *Store) readLocked(area *dir, locked *locks, kind state.Kind, hash string) (*record, state.Snapshot, error) {
	shard := locked.dirs[shardPath(kind, hash)]
	raw, err := shard.read(hash + recordSuffix)
	r := &record{area: area, shard: shard, kind: kind, hash: hash}
	r.data, r.expiresAt = parseRecord(raw)
	return r, s.snapshot(kind, hash, r.data, shard.pathOf(hash+recordSuffix)), err
}

// readIfStored is Read for a record that is usually missing, which one system call finds out.
func (s *Store) readIfStored(ctx context.Context, ref state.Ref) (state.Snapshot, error) {
	hash := hashOf(ref)
	if s.lacksRecord(ref.Kind, hash) {
		return s.snapshot(ref.Kind, hash, nil, s.path), nil
	}
	return s.Read(ctx, ref)
}

package filestore

import (
	"golang.org/x/sys/unix"

	"guard/internal/state"
)

// Update implements state.Records.
func (s *Store) Update(ref state.Ref, edit state.Edit) (state.Presence, error) {
	area, err := s.area(ref.Kind, create)
	if err != nil {
		return nil, err
	}
	defer area.close()
	return s.update(area, ref, hashOf(ref), edit)
}

// update works from the hash, since a sweep does not know the name. Only the due index needs that.
func (s *Store) update(area *dir, ref state.Ref, hash string, edit state.Edit) (state.Presence, error) {
	shard, release, err := lockShard(area, ref.Kind, hash)
	if err != nil {
		return nil, err
	}
	defer release()
	r, err := readRecord(area, shard, ref.Kind, hash)
	if err != nil {
		return nil, err
	}
	change, err := edit(s.snapshot(ref.Kind, hash, r.data, shard.pathOf(hash+recordSuffix)))
	if err != nil {
		return nil, err
	}
	if change.Enter == nil {
		return nil, s.apply(r, ref.Name, change)
	}
	entered, err := s.enter(r, *change.Enter)
	if err != nil {
		return nil, err
	}
	if err := s.apply(r, ref.Name, change); err != nil {
		entered.Close()
		return nil, err
	}
	return entered, nil
}

// apply orders its steps so that a crash between two leaves a spare index entry or presence,
// which readers drop, and never a record without one.
func (s *Store) apply(r *record, name string, change state.Change) error {
	if !change.Enqueue.IsZero() {
		if err := dueIndexOf(r.area).add(change.Enqueue, name, true); err != nil {
			return err
		}
	}
	if change.SetAside {
		_ = unix.Linkat(r.shard.fd, r.hash+recordSuffix, r.shard.fd, r.hash+damagedSuffix+draftSuffix, 0)
		_ = unix.Renameat(r.shard.fd, r.hash+damagedSuffix+draftSuffix, r.shard.fd, r.hash+damagedSuffix)
	}
	var err error
	switch {
	case change.Delete:
		err = r.delete()
	case change.Data != nil:
		err = r.write(change, s.now())
	}
	if err != nil {
		// The write may have failed only at its last sync, and then the record needs its entry.
		if current, readErr := r.shard.read(r.hash + recordSuffix); current == nil && readErr == nil && !change.Enqueue.IsZero() {
			dueIndexOf(r.area).remove(change.Enqueue, name)
		}
		return err
	}
	if !change.Delete && (change.Data != nil || r.data != nil) {
		for _, event := range change.Events {
			// History is worth less than a run: a full log must not undo or block the change.
			_ = r.appendEvent(event, s.now())
		}
	}
	for _, id := range change.Leave {
		s.leave(r, id)
	}
	if !change.Dequeue.IsZero() {
		dueIndexOf(r.area).remove(change.Dequeue, name)
	}
	return nil
}

func (r *record) delete() error {
	for _, suffix := range []string{logSuffix(state.RunLog), logSuffix(state.RefusalLog), outputSuffix} {
		r.shard.remove(r.hash + suffix)
	}
	name := r.hash + recordSuffix
	if err := ignoreMissing(r.shard.fault("remove", name, unix.Unlinkat(r.shard.fd, name, 0))); err != nil {
		return err
	}
	r.removeExpiryEntry()
	return nil
}

// syncParents makes the way to a new record as durable as the record.
func (r *record) syncParents() error {
	shards, err := r.area.sub(existing, string(r.kind))
	if err != nil {
		return err
	}
	defer shards.close()
	if err := shards.sync(); err != nil {
		return err
	}
	return r.area.sync()
}

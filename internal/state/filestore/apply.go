package filestore

import (
	"context"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

// record is a record under its shard's lock, and the change that is on its way to it.
type record struct {
	area, shard *dir
	kind        state.Kind
	hash        string
	// name is needed only for the due index. A scan does not know it.
	name string
	data []byte
	// expiresAt is the record's place in the expiry index, or zero.
	expiresAt time.Time

	change state.Change
	// presence is that of the run that the change enters.
	presence state.Presence
	// content is the record's next file. It waits in a draft, unless it needs the reserve.
	content      []byte
	needsReserve bool
	nextExpiry   time.Time
}

// apply prepares every change before it commits any, so that a full disk changes no record at all.
// A crash in between leaves an index entry or a presence with no record, which readers drop.
// It never leaves a record without them.
func (s *Store) apply(ctx context.Context, records ...*record) (err error) {
	defer func() {
		if err != nil {
			for _, r := range records {
				r.abandon()
			}
		}
	}()
	for _, r := range records {
		if err := s.prepare(r); err != nil {
			return err
		}
	}
	for _, r := range records {
		if err := s.commit(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// prepare does all that needs space on the disk.
func (s *Store) prepare(r *record) error {
	change := r.change
	if change.Enter != nil {
		entered, err := s.enter(r, *change.Enter)
		if err != nil {
			return err
		}
		r.presence = entered
	}
	if !change.Enqueue.IsZero() {
		if err := dueIndexOf(r.area).add(change.Enqueue, r.name, true); err != nil {
			return err
		}
	}
	if err := r.addToLists(); err != nil || change.Delete || change.Data == nil {
		return err
	}
	if err := r.addExpiryEntry(s.now()); err != nil {
		return err
	}
	if r.data == nil && change.Durable {
		if err := r.syncParents(); err != nil {
			return err
		}
	}
	r.content = joinExpiry(change.Data, r.nextExpiry)
	err := r.writeDraft()
	if change.Urgent && isFull(err) && r.data != nil {
		r.needsReserve = true
		return nil
	}
	return err
}

func (s *Store) commit(ctx context.Context, r *record) error {
	change := r.change
	if change.SetAside {
		r.setAside()
	}
	var err error
	switch {
	case change.Delete:
		err = r.delete()
	case change.Data != nil:
		err = s.write(ctx, r)
	}
	if err != nil {
		return err
	}
	if !change.Delete && (change.Data != nil || r.data != nil) {
		// History is worth less than a run: a full disk must not undo or block the change.
		for _, event := range change.Events {
			_ = r.appendEvent(event, s.now())
			_ = r.addTally(event.Tally)
		}
	}
	for _, name := range change.DropOutputs {
		r.dropOutput(name)
	}
	for _, id := range change.Leave {
		s.leave(r, id)
	}
	if !change.Dequeue.IsZero() {
		dueIndexOf(r.area).remove(change.Dequeue, r.name)
	}
	r.removeFromLists(change.Unlist)
	return nil
}

func (s *Store) write(ctx context.Context, r *record) error {
	var err error
	if r.needsReserve {
		err = s.writeThroughReserve(ctx, r)
	} else {
		err = r.publishDraft()
	}
	if err != nil {
		return err
	}
	expiryMoved := !r.nextExpiry.Equal(r.expiresAt)
	if expiryMoved {
		r.removeExpiryEntry()
	}
	// Only writes that are slow anyway see to the reserve, so a key in steady use pays nothing for it.
	if r.change.Keep > fleetingKeep && (r.data == nil || expiryMoved || r.change.Durable) {
		fillReserve(r.area)
	}
	return nil
}

// abandon takes back what prepare did. An entry in the expiry index stays, and is dropped in its time.
func (r *record) abandon() {
	if r.presence != nil {
		r.presence.Close()
	}
	if r.content != nil {
		r.shard.remove(r.hash + draftSuffix)
	}
	// The write may have failed only at its last sync, and then the record needs its entry.
	if !r.change.Enqueue.IsZero() && r.shard.lacks(r.hash+recordSuffix) {
		dueIndexOf(r.area).remove(r.change.Enqueue, r.name)
		r.removeFromLists(r.change.List)
	}
}

func (r *record) setAside() {
	draft := r.hash + damagedSuffix + draftSuffix
	_ = unix.Linkat(r.shard.fd, r.hash+recordSuffix, r.shard.fd, draft, 0)
	_ = unix.Renameat(r.shard.fd, draft, r.shard.fd, r.hash+damagedSuffix)
}

// sideSuffixes are the endings of all that goes with a record.
func sideSuffixes() []string {
	return []string{logSuffix(state.RunLog), logSuffix(state.RefusalLog), talliesSuffix, jobLogSuffix, outputsSuffix, draftSuffix}
}

// delete needs no space on the disk.
func (r *record) delete() error {
	for _, suffix := range sideSuffixes() {
		r.shard.removeAll(r.hash + suffix)
	}
	name := r.hash + recordSuffix
	if err := ignoreMissing(unix.Unlinkat(r.shard.fd, name, 0)); err != nil {
		return r.shard.fault("remove", name, err)
	}
	r.removeExpiryEntry()
	if r.change.Durable {
		return r.shard.sync()
	}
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

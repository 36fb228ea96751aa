package filestore

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/state"
)

// step is a change on its way to one locked record.
type step struct {
	*record
	// index is the record's place among those of its Update.
	index int
	// name is needed only for the due index. A sweep does not know it.
	name   string
	change state.Change
	// presence is that of the run that the change enters.
	presence state.Presence
	// content is the record's next file. It waits in a draft, unless it needs the reserve.
	content      []byte
	needsReserve bool
	nextExpiry   time.Time
}

// apply prepares every step before it commits any, so that a full disk changes no record at all.
// A crash in between leaves an index entry or a presence with no record, which readers drop.
// It never leaves a record without them.
func (s *Store) apply(ctx context.Context, steps ...*step) (err error) {
	defer func() {
		if err != nil {
			for _, st := range steps {
				st.abandon()
			}
		}
	}()
	for _, st := range steps {
		if err := s.prepare(st); err != nil {
			return err
		}
	}
	for _, st := range steps {
		if err := s.commit(ctx, st); err != nil {
			return err
		}
	}
	return nil
}

// prepare does all that needs space on the disk.
func (s *Store) prepare(st *step) error {
	change := st.change
	if change.Enter != nil {
		entered, err := s.enter(st.record, *change.Enter)
		if err != nil {
			return err
		}
		st.presence = entered
	}
	if !change.Enqueue.IsZero() {
		if err := dueIndexOf(st.area).add(change.Enqueue, st.name, true); err != nil {
			return err
		}
	}
	if change.Delete || change.Data == nil {
		return nil
	}
	if err := st.addExpiryEntry(s.now()); err != nil {
		return err
	}
	if st.data == nil && change.Durable {
		if err := st.syncParents(); err != nil {
			return err
		}
	}
	st.content = joinExpiry(change.Data, st.nextExpiry)
	err := st.writeDraft()
	if change.Urgent && isFull(err) && st.data != nil {
		st.needsReserve = true
		return nil
	}
	return err
}

func (s *Store) commit(ctx context.Context, st *step) error {
	change := st.change
	if change.SetAside {
		st.setAside()
	}
	var err error
	switch {
	case change.Delete:
		err = st.delete()
	case change.Data != nil:
		err = s.write(ctx, st)
	}
	if err != nil {
		return err
	}
	if !change.Delete && (change.Data != nil || st.data != nil) {
		// History is worth less than a run: a full disk must not undo or block the change.
		for _, event := range change.Events {
			_ = st.appendEvent(event, s.now())
		}
		_ = st.addTallies(change.Events)
	}
	for _, name := range change.DropOutputs {
		st.dropOutput(name)
	}
	for _, id := range change.Leave {
		s.leave(st.record, id)
	}
	if !change.Dequeue.IsZero() {
		dueIndexOf(st.area).remove(change.Dequeue, st.name)
	}
	return nil
}

func (s *Store) write(ctx context.Context, st *step) error {
	var err error
	if st.needsReserve {
		err = s.writeThroughReserve(ctx, st.record, st.content)
	} else {
		err = st.publishDraft()
	}
	if err != nil {
		return err
	}
	expiryMoved := !st.nextExpiry.Equal(st.expiresAt)
	if expiryMoved {
		st.removeExpiryEntry()
	}
	// Only writes that are slow anyway see to the reserve, so a key in steady use pays nothing for it.
	if st.change.Keep > fleetingKeep && (st.data == nil || expiryMoved || st.change.Durable) {
		fillReserve(st.area)
	}
	return nil
}

// abandon takes back what prepare did. An entry in the expiry index stays, and is dropped in its time.
func (st *step) abandon() {
	if st.presence != nil {
		st.presence.Close()
	}
	st.shard.remove(st.hash + draftSuffix)
	// The write may have failed only at its last sync, and then the record needs its entry.
	if !st.change.Enqueue.IsZero() && st.shard.lacks(st.hash+recordSuffix) {
		dueIndexOf(st.area).remove(st.change.Enqueue, st.name)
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
	if err := unix.Unlinkat(r.shard.fd, name, 0); err != nil && !errors.Is(err, unix.ENOENT) {
		return r.shard.fault("remove", name, err)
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

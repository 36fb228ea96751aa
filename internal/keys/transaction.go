package keys

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

// syncBeyond is how far rules must remember for their record to be worth a sync: less is lost in a reboot anyway.
const syncBeyond = time.Minute

// occupiedKeep is the least Keep of a record with a holder or a waiter.
const occupiedKeep = time.Minute

// transaction is a key's record, brought up to date, with the change being made to it.
type transaction struct {
	rules.Record
	snapshot state.Snapshot
	now      time.Time
	change   state.Change
	// damage is why the stored record was given up.
	damage error
}

// update edits a key's record atomically. The edit may run more than once.
func (k Keys) update(ctx context.Context, key string, edit func(*transaction) error) (state.Presence, error) {
	var damage error
	presence, err := state.UpdateOne(ctx, k.Store, keyRef(key), func(snapshot state.Snapshot) (state.Change, error) {
		tx, err := begin(snapshot, key)
		if err != nil {
			return state.Change{}, err
		}
		damage = tx.damage
		if err := edit(tx); err != nil {
			return state.Change{}, err
		}
		change, err := tx.commit()
		if bytes.Equal(change.Data, snapshot.Data) {
			change.Data = nil
		}
		return change, err
	})
	if err == nil && damage != nil {
		k.Warn(fmt.Errorf("%w; it was set aside, and key %q starts afresh", damage, key))
	}
	return presence, err
}

// read gives a key's record as update would see it, and changes nothing.
func (k Keys) read(ctx context.Context, key string) (*transaction, error) {
	snapshot, err := k.Store.Read(ctx, keyRef(key))
	if err != nil {
		return nil, err
	}
	return begin(snapshot, key)
}

// begin decodes a record. The key is empty when only the record knows it.
func begin(snapshot state.Snapshot, key string) (*transaction, error) {
	tx := &transaction{snapshot: snapshot, now: snapshot.Now.UTC()}
	if tx.stored() || snapshot.Err != nil {
		err := state.Decode(snapshot, &tx.Record)
		if err == nil && key != "" && tx.Key != key {
			err = fmt.Errorf("%s is %w (it names another key)", snapshot.Place, state.ErrDamaged)
		}
		if err != nil && !errors.Is(err, state.ErrDamaged) {
			return nil, err
		}
		tx.damage = err
	}
	if !tx.stored() || tx.damage != nil {
		tx.startAfresh(key)
	}
	tx.Advance(tx.now)
	tx.buryDead()
	return tx, nil
}

func (tx *transaction) stored() bool { return tx.snapshot.Data != nil }

// startAfresh forgets all but the runs still present, so that a lost record cannot cause an overlap.
func (tx *transaction) startAfresh(key string) {
	tx.Record = rules.Record{Version: state.Version, Key: key, Policy: rules.DefaultPolicy(), UsedAt: tx.now}
	tx.change.SetAside = tx.damage != nil
	for _, run := range tx.snapshot.Holders() {
		tx.Holders = append(tx.Holders, rules.Holder{ID: run.ID, StartedAt: tx.now, Guard: run.Guard, Command: run.Command})
	}
}

func runOf(holder rules.Holder) state.Run {
	return state.Run{ID: holder.ID, Guard: holder.Guard, Command: holder.Command}
}

// buryDead counts a run whose end nobody saw as a failure that ended now.
func (tx *transaction) buryDead() {
	for _, holder := range slices.Clone(tx.Holders) {
		if tx.snapshot.Present(runOf(holder)) {
			continue
		}
		if !holder.Ended {
			tx.end(holder, Result{Outcome: rules.Failed, Reason: ReasonUnseen})
		}
		tx.release(holder.ID)
	}
}

// release takes a holder or a waiter out of the record, and ends its presence.
func (tx *transaction) release(id string) {
	tx.Release(id)
	tx.change.Leave = append(tx.change.Leave, id)
}

// keep is how long the record is still wanted.
func (tx *transaction) keep() time.Duration {
	until, bounded := tx.NeededUntil()
	if !bounded {
		return state.Forever
	}
	keep := until.Sub(tx.now) + tx.Policy.ForgetAfter
	if tx.Occupied() {
		return max(keep, tx.Reach(tx.now)+tx.Policy.ForgetAfter, occupiedKeep)
	}
	return keep
}

// commit turns the transaction into a change. A record that nothing wants any more is deleted.
func (tx *transaction) commit() (_ state.Change, err error) {
	tx.change.Keep = tx.keep()
	if tx.change.Keep <= 0 || tx.change.Delete {
		tx.change.Delete, tx.change.Events = tx.stored(), nil
		return tx.change, nil
	}
	tx.change.Durable = tx.Pause != nil || tx.Reach(tx.now) > syncBeyond
	tx.change.Data, err = json.Marshal(&tx.Record)
	return tx.change, err
}

package guard

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

// ErrNoKey is the answer about a key that has no record.
var ErrNoKey = errors.New("no such key")

// syncBeyond is how far rules must remember for their record to be worth a sync: less is lost in a reboot anyway.
const syncBeyond = time.Minute

// occupiedKeep is the least Keep of a record with a holder or a waiter.
const occupiedKeep = time.Minute

// Keys is a store, seen as keys with rules.
type Keys struct {
	Store state.Store
	// Warn is told of faults that do not stop the work.
	Warn func(error)
}

func keyRef(key string) state.Ref { return state.Ref{Kind: state.Keys, Name: key} }

// ledger is a key's record, brought up to date, with the change being made to it.
type ledger struct {
	rules.Record
	snapshot state.Snapshot
	now      time.Time
	change   state.Change
	// damage is why the stored record was given up.
	damage error
}

// openLedger reads a record. The key is empty when only the record knows it.
func openLedger(snapshot state.Snapshot, key string) (*ledger, error) {
	l := &ledger{snapshot: snapshot, now: snapshot.Now.UTC()}
	if l.stored() || snapshot.Err != nil {
		err := state.Decode(snapshot, &l.Record)
		if err == nil && key != "" && l.Key != key {
			err = fmt.Errorf("%s is %w (it names another key)", snapshot.Place, state.ErrDamaged)
		}
		if err != nil && !errors.Is(err, state.ErrDamaged) {
			return nil, err
		}
		l.damage = err
	}
	if !l.stored() || l.damage != nil {
		l.startAfresh(key)
	}
	l.Settle(l.now)
	l.buryDead()
	return l, nil
}

func (l *ledger) stored() bool { return l.snapshot.Data != nil }

// startAfresh forgets all but the runs still present, so that a lost record cannot cause an overlap.
func (l *ledger) startAfresh(key string) {
	l.Record = rules.Record{Version: state.Version, Key: key, Policy: rules.DefaultPolicy(), UsedAt: l.now}
	l.change.SetAside = l.damage != nil
	for _, run := range l.snapshot.Holders() {
		l.Holders = append(l.Holders, rules.Holder{ID: run.ID, StartedAt: l.now, Guard: run.Guard, Command: run.Command})
	}
}

func runOf(holder rules.Holder) state.Run {
	return state.Run{ID: holder.ID, Guard: holder.Guard, Command: holder.Command}
}

// buryDead counts a run whose end nobody saw as a failure that ended now.
func (l *ledger) buryDead() {
	for _, holder := range slices.Clone(l.Holders) {
		if l.snapshot.Present(runOf(holder)) {
			continue
		}
		if !holder.Ended {
			result := rules.Result{Outcome: rules.Failed, StartedAt: holder.StartedAt, FinishedAt: l.now}
			l.end(result, Entry{Reason: ReasonUnseen, Host: holder.Host, Job: holder.Job})
		}
		l.release(holder.ID)
	}
}

func (l *ledger) release(id string) {
	l.Release(id)
	l.change.Leave = append(l.change.Leave, id)
}

// ahead finds the nearest live waiter before a ticket, dropping the dead ones between.
// A ticket that is not in line stands at its end.
func (l *ledger) ahead(ticket string) (id string, position int) {
	position = slices.Index(l.Waiters, ticket)
	if position < 0 {
		position = len(l.Waiters)
	}
	for ; position > 0; position-- {
		id = l.Waiters[position-1]
		if l.snapshot.Present(state.Run{ID: id}) {
			return id, position
		}
		l.Waiters = slices.Delete(l.Waiters, position-1, position)
		l.change.Leave = append(l.change.Leave, id)
	}
	return "", 0
}

// keep is how long the record is still wanted.
func (l *ledger) keep() time.Duration {
	until, bounded := l.NeededUntil()
	if !bounded {
		return state.Forever
	}
	keep := until.Sub(l.now) + l.Policy.ForgetAfter
	if l.Occupied() {
		return max(keep, l.Reach(l.now)+l.Policy.ForgetAfter, occupiedKeep)
	}
	return keep
}

// commit turns the ledger into a change. A record that nothing wants any more is deleted.
func (l *ledger) commit() (_ state.Change, err error) {
	if l.change.Keep = l.keep(); l.change.Keep <= 0 || l.change.Delete {
		l.change.Delete, l.change.Events = l.stored(), nil
		return l.change, nil
	}
	l.change.Durable = l.Pause != nil || l.Reach(l.now) > syncBeyond
	l.change.Data, err = json.Marshal(&l.Record)
	return l.change, err
}

// WarmCodec has encoding/json work out a record's fields, which it then remembers.
func WarmCodec() { _, _ = json.Marshal(&rules.Record{}) }

// update edits a key's record atomically. The edit may run more than once.
func (k Keys) update(key string, edit func(*ledger) error) (state.Presence, error) {
	var damage error
	presence, err := k.Store.Update(keyRef(key), func(snapshot state.Snapshot) (state.Change, error) {
		l, err := openLedger(snapshot, key)
		if err == nil {
			damage, err = l.damage, edit(l)
		}
		if err != nil {
			return state.Change{}, err
		}
		change, err := l.commit()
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
func (k Keys) read(key string) (*ledger, error) {
	snapshot, err := k.Store.Read(keyRef(key))
	if err != nil {
		return nil, err
	}
	return openLedger(snapshot, key)
}

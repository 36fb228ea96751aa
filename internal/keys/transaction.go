package keys

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/text"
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
	damage    error
	allPaused *rules.Pause
	// isAhead is set if the stored record has a success in the future, as after the clock was set back.
	isAhead bool
	// isFurther is set for each key of a call but its own.
	isFurther bool
	// isHeldByOlderGuard keeps the record in its old format, and onlyMarks allows the one change that is then possible; see older.go.
	isHeldByOlderGuard, onlyMarks bool
}

// update edits the records of some keys in one atomic step. The edit may run more than once.
// There is a presence for each key whose transaction enters a run.
func (k Keys) update(ctx context.Context, refs []state.Ref, edit func([]*transaction) error) ([]state.Presence, error) {
	var txs []*transaction
	presences, err := k.Store.Update(ctx, refs, func(snapshots []state.Snapshot) (changes []state.Change, err error) {
		if txs, err = beginAll(refs, snapshots); err != nil {
			return nil, err
		}
		if err := edit(txs); err != nil {
			return nil, err
		}
		changes = make([]state.Change, len(refs))
		for i, tx := range txs {
			if changes[i], err = tx.commit(); err != nil {
				return nil, err
			}
			if bytes.Equal(changes[i].Data, tx.snapshot.Data) {
				changes[i].Data = nil
			}
		}
		return changes, nil
	})
	if err != nil {
		return nil, err
	}
	for _, tx := range txs {
		if tx.damage != nil {
			k.Warn(fmt.Errorf("%w; it was set aside, and key %q starts afresh", tx.damage, tx.Key))
		}
	}
	return presences[:len(txs)], nil
}

// updateOne is update for one key, which enters no run.
func (k Keys) updateOne(ctx context.Context, key string, edit func(*transaction) error) error {
	_, err := k.update(ctx, []state.Ref{keyRef(key)}, func(txs []*transaction) error { return edit(txs[0]) })
	return err
}

// read gives records as update would see them, and changes nothing.
func (k Keys) read(ctx context.Context, refs ...state.Ref) (_ []*transaction, err error) {
	snapshots := make([]state.Snapshot, len(refs))
	for began := time.Now(); ; {
		for i, ref := range refs {
			if snapshots[i], err = k.Store.Read(ctx, ref); err != nil {
				return nil, err
			}
		}
		if txs, err := beginAll(refs, snapshots); err != nil || !isKeeperBehind(txs, began) || !Sleep(ctx, keeperPause) {
			return txs, err
		}
	}
}

func (k Keys) readOne(ctx context.Context, key string) (*transaction, error) {
	txs, err := k.read(ctx, keyRef(key))
	if err != nil {
		return nil, err
	}
	return txs[0], nil
}

// beginAll has a transaction for each key. Those who judge add allPausedRef after the keys.
func beginAll(refs []state.Ref, snapshots []state.Snapshot) (txs []*transaction, err error) {
	var allPaused *rules.Pause
	if last := len(refs) - 1; refs[last].Kind == state.Pauses {
		if allPaused, err = decodeAllPaused(snapshots[last]); err != nil {
			return nil, err
		}
		refs = refs[:last]
	}
	for i, ref := range refs {
		tx, err := begin(snapshots[i], ref.Name)
		if err != nil {
			return nil, err
		}
		tx.allPaused, tx.isFurther, txs = allPaused, i > 0, append(txs, tx)
	}
	return txs, nil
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
	tx.restoreTerms()
	tx.isAhead = tx.SucceededAt.After(tx.now.Add(time.Minute))
	tx.Advance(tx.now)
	tx.takeOver()
	tx.buryDead()
	tx.isHeldByOlderGuard = tx.Version < state.Version && slices.ContainsFunc(tx.Holders, func(h rules.Holder) bool { return h.Guard.Liveness() != pid.Dead })
	return tx, nil
}

func (tx *transaction) stored() bool { return tx.snapshot.Data != nil }

// startAfresh forgets all but the runs still present, so that a lost record cannot cause an overlap.
func (tx *transaction) startAfresh(key string) {
	tx.Record = rules.Record{Version: state.Version, Key: key, Policy: rules.DefaultPolicy(), UsedAt: tx.now}
	tx.change.SetAside, tx.WasDamaged = tx.damage != nil, tx.damage != nil
	for _, run := range tx.snapshot.Holders() {
		tx.Holders = append(tx.Holders, rules.Holder{ID: run.ID, StartedAt: tx.now, Guard: run.Guard, Command: run.Command})
	}
}

// checkMemory fails if damage has cost the key what a policy needs to know, such as whether today's run is done.
func (tx *transaction) checkMemory(policy rules.Policy, holdFor time.Duration) error {
	if !tx.WasDamaged || max(policy.Reach(tx.now), holdFor) <= syncBeyond {
		return nil
	}
	return fmt.Errorf("%w, so key %q may have lost a pause, a hold, a period or a quota; see guard history, and then run guard reset %s",
		cmp.Or(tx.damage, fmt.Errorf("%s was %w", tx.snapshot.Place, state.ErrDamaged)), tx.Key, text.Quote(tx.Key))
}

// restoreTerms takes from a holder's presence what the record has lost to damage.
func (tx *transaction) restoreTerms() {
	for i := range tx.Holders {
		if holder := &tx.Holders[i]; holder.Bound == 0 {
			_ = json.Unmarshal(tx.snapshot.Note(holder.ID), &holder.Terms)
		}
	}
}

func runOf(holder rules.Holder) state.Occupant {
	return state.Occupant{ID: holder.ID, Guard: holder.Guard, Command: holder.Command}
}

// buryDead counts a run whose end nobody saw as a failure that ended now, or at the reboot that ended it.
func (tx *transaction) buryDead() {
	for _, holder := range slices.Clone(tx.Holders) {
		if holder.IsLastingHold(tx.now) || holder.Owner == "" && !isEndedSection(holder) && tx.snapshot.Present(runOf(holder)) {
			continue
		}
		if !holder.Ended {
			result := unseenResult(holder)
			if uptime, rebooted := holder.Guard.SinceReboot(); rebooted && isThisHost(holder.Host) && tx.now.Sub(holder.StartedAt) > uptime {
				result.FinishedAt = tx.now.Add(-uptime)
			}
			tx.end(holder, result, rules.Kept{})
		}
		tx.release(holder.ID)
	}
}

func isThisHost(name string) bool {
	host, _ := os.Hostname()
	return name == host
}

// unseenResult is that of a run whose guard did not live to record one.
func unseenResult(holder rules.Holder) rules.Result {
	switch {
	case holder.Section:
		return holder.SectionResult()
	case holder.Stop == nil:
		return rules.Result{Outcome: rules.Failed, Reason: rules.ReasonUnseen}
	case holder.Stop.Cause == rules.StopTimedOut:
		return rules.Result{Outcome: rules.TimedOut, ExitCode: new(rules.StatusTimedOut), CutShort: true}
	case holder.Stop.Cause == rules.StopSuperseded:
		return rules.Result{Outcome: rules.Superseded}
	}
	return rules.Result{Outcome: rules.Failed, Reason: rules.ReasonCancelled}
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
	// After the clock was set back, only the record keeps the next fence above the last.
	keep := max(until.Sub(tx.now)+tx.Policy.ForgetAfter, time.UnixMicro(tx.Fence).Sub(tx.now))
	if tx.Alerts.IsRaised() || len(tx.Alerts.Unsent) > 0 || tx.WasDamaged {
		// However short --forget-after is, a key must not forget its damage, or forget an alert and send it again.
		keep = max(keep, rules.DefaultForgetAfter-tx.now.Sub(tx.UsedAt))
	}
	if tx.Occupied() {
		return max(keep, tx.holdsFor()+tx.Reach(tx.now)+tx.Policy.ForgetAfter, occupiedKeep)
	}
	return keep
}

// commit turns the transaction into a change. A record that nothing wants any more is deleted.
func (tx *transaction) commit() (_ state.Change, err error) {
	tx.change.Keep = tx.keep()
	if tx.isHeldByOlderGuard {
		return tx.commitMarks()
	}
	if tx.change.Keep <= 0 || tx.change.Delete {
		tx.change.Delete, tx.change.Events, tx.change.DropOutputs = tx.stored(), nil, nil
		return tx.change, nil
	}
	tx.change.Durable = tx.Pause != nil || tx.holdsFor() > 0 || tx.Reach(tx.now) > syncBeyond
	tx.Version = state.Version
	tx.change.Data, err = json.Marshal(&tx.Record)
	return tx.change, err
}

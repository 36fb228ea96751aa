package keys

import (
	"fmt"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

// Pause refuses new runs of a key, until it is resumed if span is zero. It reports whether the key is new.
func (k Keys) Pause(key string, span time.Duration) (isNew bool, err error) {
	err = k.amend(key, func(tx *transaction) error {
		isNew, tx.Pause, tx.UsedAt = !tx.stored(), &rules.Pause{Since: tx.now, For: span}, tx.now
		return nil
	})
	return isNew, err
}

// Resume ends a pause, and reports whether there was one.
func (k Keys) Resume(key string) (wasPaused bool, err error) {
	err = k.amend(key, func(tx *transaction) error {
		wasPaused, tx.Pause, tx.UsedAt = tx.Pause != nil, nil, tx.now
		return tx.mustExist()
	})
	return wasPaused, err
}

// Reset clears a key's cooldown, period and quotas. A live run keeps its slot.
func (k Keys) Reset(key string) error {
	return k.amend(key, func(tx *transaction) error {
		tx.Reset()
		return tx.mustExist()
	})
}

func (tx *transaction) mustExist() error {
	if !tx.stored() {
		return ErrNoKey
	}
	return nil
}

// amend changes a key from outside, and wakes the first waiter, who may be asleep until a time that no longer holds.
func (k Keys) amend(key string, edit func(*transaction) error) error {
	var first string
	_, err := k.update(key, func(tx *transaction) error {
		first = ""
		for _, id := range tx.Waiters {
			if tx.snapshot.Present(state.Run{ID: id}) {
				first = id
				break
			}
		}
		return edit(tx)
	})
	if err != nil || first == "" {
		return err
	}
	return k.Store.Ring(keyRef(key), first)
}

// Prune drops the keys that no rule needs and nobody has used for this long, and counts them.
func (k Keys) Prune(idle time.Duration) (dropped int, err error) {
	// An edit may be repeated, but only straight after itself.
	var lastDropped string
	err = k.Store.UpdateAll(state.Keys, func(snapshot state.Snapshot) (state.Change, error) {
		if snapshot.Place == lastDropped {
			dropped, lastDropped = dropped-1, ""
		}
		tx, err := begin(snapshot, "")
		if err != nil {
			k.Warn(err)
			return state.Change{}, nil
		}
		tx.ahead("")
		until, bounded := tx.NeededUntil()
		isIdle := bounded && !until.After(tx.now) && tx.now.Sub(tx.UsedAt) >= idle
		if tx.Occupied() || !isIdle && tx.damage == nil {
			return state.Change{}, nil
		}
		if tx.damage != nil {
			k.Warn(fmt.Errorf("%w; it was set aside", tx.damage))
		}
		dropped, lastDropped, tx.change.Delete = dropped+1, snapshot.Place, true
		return tx.commit()
	})
	return dropped, err
}

// sweep drops a few keys that have expired. A fault in someone else's key is not this call's concern.
func (k Keys) sweep() {
	_ = k.Store.Sweep(state.Keys, func(snapshot state.Snapshot) (state.Change, error) {
		tx, err := begin(snapshot, "")
		if err != nil || tx.damage != nil {
			return state.Change{}, err
		}
		tx.ahead("")
		return tx.commit()
	})
}

package keys

import (
	"context"
	"fmt"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

// Pause refuses new runs of a key, until it is resumed if span is zero. It reports whether the key is new.
func (k Keys) Pause(ctx context.Context, key string, span time.Duration) (isNew bool, err error) {
	err = k.amend(ctx, key, func(tx *transaction) error {
		isNew, tx.Pause, tx.UsedAt = !tx.stored(), &rules.Pause{Since: tx.now, For: span}, tx.now
		return nil
	})
	return isNew, err
}

// Resume ends a pause, and reports whether there was one.
func (k Keys) Resume(ctx context.Context, key string) (wasPaused bool, err error) {
	err = k.amend(ctx, key, func(tx *transaction) error {
		wasPaused, tx.Pause, tx.UsedAt = tx.Pause != nil, nil, tx.now
		return tx.mustExist()
	})
	return wasPaused, err
}

// Reset clears a key's cooldown, period and quotas. A live run keeps its slot.
func (k Keys) Reset(ctx context.Context, key string) error {
	return k.amend(ctx, key, func(tx *transaction) error {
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
func (k Keys) amend(ctx context.Context, key string, edit func(*transaction) error) error {
	var line []string
	_, err := k.update(ctx, key, func(tx *transaction) error {
		tx.dropDeadWaiters()
		line = tx.Waiters
		return edit(tx)
	})
	if err != nil || len(line) == 0 {
		return err
	}
	return k.Store.Wake(ctx, keyRef(key), line[0])
}

// Prune drops the keys that no rule needs and nobody has used for this long, and counts them.
func (k Keys) Prune(ctx context.Context, idle time.Duration) (dropped int, err error) {
	return k.Store.UpdateAll(ctx, state.Keys, func(snapshot state.Snapshot) (state.Change, error) {
		tx, err := begin(snapshot, "")
		if err != nil {
			k.Warn(err)
			return state.Change{}, nil
		}
		tx.dropDeadWaiters()
		until, bounded := tx.NeededUntil()
		isIdle := bounded && !until.After(tx.now) && tx.now.Sub(tx.UsedAt) >= idle
		if tx.Occupied() || !isIdle && tx.damage == nil {
			return state.Change{}, nil
		}
		if tx.damage != nil {
			k.Warn(fmt.Errorf("%w; it was set aside", tx.damage))
		}
		tx.change.Delete = true
		return tx.commit()
	})
}

// sweep drops a few keys that have expired. A fault in someone else's key is not this call's concern.
func (k Keys) sweep(ctx context.Context) {
	_ = k.Store.Sweep(ctx, state.Keys, func(snapshot state.Snapshot) (state.Change, error) {
		tx, err := begin(snapshot, "")
		if err != nil || tx.damage != nil {
			return state.Change{}, err
		}
		tx.dropDeadWaiters()
		return tx.commit()
	})
}

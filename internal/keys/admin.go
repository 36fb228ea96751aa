package keys

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"guard/internal/state"
)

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
	var front []string
	err := Unblocking(ctx, k.Store, func(ctx context.Context) error {
		return k.updateOne(ctx, key, func(tx *transaction) error {
			front = tx.front()
			return edit(tx)
		})
	})
	if err != nil {
		return err
	}
	return k.wake(ctx, key, front)
}

// front is the line up to the first waiter who is not being passed: all who may be watching the rules, and not another waiter.
func (tx *transaction) front() []string {
	first, _ := tx.nextToGo(tx.Waiters)
	if i := slices.Index(tx.Waiters, first.Ticket); i >= 0 {
		return slices.Clone(tx.Waiters[:i+1])
	}
	return slices.Clone(tx.Waiters)
}

func (k Keys) wake(ctx context.Context, key string, tickets []string) (err error) {
	for _, ticket := range tickets {
		err = errors.Join(err, k.Store.Wake(ctx, keyRef(key), ticket))
	}
	return err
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
		if !tx.isPrunable(idle) {
			return state.Change{}, nil
		}
		if tx.damage != nil {
			k.Warn(fmt.Errorf("%w; it was set aside", tx.damage))
		}
		tx.change.Delete = true
		return tx.commit()
	})
}

// Prunable lists the keys that Prune would drop. A damaged record is known only by its place.
func (k Keys) Prunable(ctx context.Context, idle time.Duration, visit func(key string) error) error {
	return k.Store.Each(ctx, state.Keys, func(snapshot state.Snapshot) error {
		tx, err := begin(snapshot, "")
		if err != nil {
			k.Warn(err)
			return nil
		}
		tx.dropDeadWaiters()
		if !tx.isPrunable(idle) {
			return nil
		}
		return visit(cmp.Or(tx.Key, snapshot.Place))
	})
}

func (tx *transaction) isPrunable(idle time.Duration) bool {
	until, bounded := tx.NeededUntil()
	isIdle := bounded && !until.After(tx.now) && tx.now.Sub(tx.UsedAt) >= idle
	return !tx.Occupied() && (isIdle || tx.damage != nil)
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

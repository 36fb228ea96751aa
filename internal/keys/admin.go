package keys

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"guard/internal/state"
)

// Reset clears a key's cooldown, period and quotas. A live run keeps its slot.
func (k Keys) Reset(ctx context.Context, key string) error {
	return k.amend(ctx, key, func(tx *transaction) error {
		tx.Reset(tx.now)
		return tx.mustExist()
	})
}

func (tx *transaction) mustExist() error {
	if !tx.stored() {
		return ErrNoKey
	}
	return nil
}

// amend changes a key from outside, and wakes its waiters, who may be asleep until a time that no longer holds.
func (k Keys) amend(ctx context.Context, key string, edit func(*transaction) error) error {
	var line []string
	err := Unblocking(ctx, k.Store, func(ctx context.Context) error {
		return k.updateOne(ctx, key, func(tx *transaction) error {
			line, tx.Held = slices.Clone(tx.Waiters), nil
			return edit(tx)
		})
	})
	if err != nil {
		return err
	}
	return k.wake(ctx, key, line)
}

// wakeupsAtOnce is how many wakeups are sent side by side, since each may take a round trip.
const wakeupsAtOnce = 16

// wake sends a wakeup to a whole line, though few in it listen. The first is not enough: one who
// passed a stopped waiter, or one who stood aside, may be asleep anywhere in it.
func (k Keys) wake(ctx context.Context, key string, tickets []string) error {
	for batch := range slices.Chunk(tickets, wakeupsAtOnce) {
		var sent sync.WaitGroup
		errs := make([]error, len(batch))
		for i, ticket := range batch {
			sent.Go(func() { errs[i] = k.Store.Wake(ctx, keyRef(key), ticket) })
		}
		sent.Wait()
		if err := cmp.Or(errs...); err != nil {
			return err
		}
	}
	return nil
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

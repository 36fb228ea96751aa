package keys

import (
	"cmp"
	"context"
	"errors"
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

// Pruning says what a prune drops. The zero Pruning drops what is past its own retention.
type Pruning struct {
	// Idle, if set, drops what no rule needs and has been unused for that long.
	Idle *time.Duration
	// Matches, if set, spares the keys that it does not accept, and their jobs.
	Matches func(key string) bool
	// DryRun, if set, is told of each key or job that would go, and nothing changes.
	DryRun func(description string) error
}

// Spares reports whether a key is none of those that the prune is for.
func (p Pruning) Spares(key string) bool { return p.Matches != nil && !p.Matches(key) }

// Prune drops keys, and counts them.
func (k Keys) Prune(ctx context.Context, p Pruning) (dropped int, err error) {
	edit := func(snapshot state.Snapshot) (state.Change, error) {
		tx, err := begin(snapshot, "")
		if err != nil {
			k.Warn(err)
			return state.Change{}, nil
		}
		tx.dropDeadWaiters()
		switch {
		case !tx.isPrunable(p):
			return state.Change{}, nil
		case p.DryRun != nil:
			dropped++
			// A damaged record is known only by its place.
			return state.Change{}, p.DryRun(fmt.Sprintf("key %q", cmp.Or(tx.Key, snapshot.Place)))
		case tx.damage != nil:
			k.Warn(fmt.Errorf("%w; it was set aside", tx.damage))
		}
		tx.change.Delete = true
		return tx.commit()
	}
	if p.DryRun == nil {
		return k.Store.UpdateAll(ctx, state.Keys, edit)
	}
	err = k.Store.Each(ctx, state.Keys, func(snapshot state.Snapshot) error {
		_, err := edit(snapshot)
		return err
	})
	return dropped, err
}

func (tx *transaction) isPrunable(p Pruning) bool {
	switch until, bounded := tx.NeededUntil(); {
	case tx.Occupied() || p.Spares(tx.Key):
		return false
	case tx.damage != nil:
		// Its retention is unknown, and it may have held a pause or a quota.
		return p.Idle != nil && p.Matches == nil
	case p.Idle == nil:
		return tx.keep() <= 0
	default:
		return bounded && !until.After(tx.now) && tx.now.Sub(tx.UsedAt) >= *p.Idle
	}
}

// ErrInUse is the answer about a key that cannot be forgotten yet.
var ErrInUse = errors.New("it is in use")

// Forget drops a key with its history and logs, whatever its rules remember. A dry run only returns the error that the real one would.
func (k Keys) Forget(ctx context.Context, key string, dryRun bool) error {
	drop := func(tx *transaction) error {
		if tx.dropDeadWaiters(); tx.Occupied() {
			return fmt.Errorf("%w by a run or a waiter", ErrInUse)
		} else if tx.Pause != nil {
			return fmt.Errorf("%w by a pause, which would be lifted; run guard resume first", ErrInUse)
		}
		// The caller knows that nothing of the key will be left, so damage is no news.
		tx.change.Delete, tx.change.Urgent, tx.change.SetAside, tx.damage = true, true, false, nil
		return tx.mustExist()
	}
	if !dryRun {
		return k.updateOne(ctx, key, drop)
	}
	tx, err := k.readOne(ctx, key)
	if err != nil {
		return err
	}
	return drop(tx)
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

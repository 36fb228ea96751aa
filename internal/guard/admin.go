package guard

import (
	"fmt"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

// Pause refuses new runs of a key, until it is resumed if span is zero. It reports whether the key is new.
func (k Keys) Pause(key string, span time.Duration) (isNew bool, err error) {
	err = k.amend(key, func(l *ledger) error {
		isNew, l.Pause, l.UsedAt = !l.stored(), &rules.Pause{Since: l.now, For: span}, l.now
		return nil
	})
	return isNew, err
}

// Resume ends a pause, and reports whether there was one.
func (k Keys) Resume(key string) (wasPaused bool, err error) {
	err = k.amend(key, func(l *ledger) error {
		wasPaused, l.Pause, l.UsedAt = l.Pause != nil, nil, l.now
		return l.mustExist()
	})
	return wasPaused, err
}

// Reset clears a key's cooldown, period and quotas. A live run keeps its slot.
func (k Keys) Reset(key string) error {
	return k.amend(key, func(l *ledger) error {
		l.Reset()
		return l.mustExist()
	})
}

func (l *ledger) mustExist() error {
	if !l.stored() {
		return ErrNoKey
	}
	return nil
}

// amend changes a key from outside, and wakes the first waiter, who may be asleep until a time that no longer holds.
func (k Keys) amend(key string, edit func(*ledger) error) error {
	var first string
	_, err := k.update(key, func(l *ledger) error {
		first = ""
		for _, id := range l.Waiters {
			if l.snapshot.Present(state.Run{ID: id}) {
				first = id
				break
			}
		}
		return edit(l)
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
		l, err := openLedger(snapshot, "")
		if err != nil {
			k.Warn(err)
			return state.Change{}, nil
		}
		l.ahead("")
		until, bounded := l.NeededUntil()
		isIdle := bounded && !until.After(l.now) && l.now.Sub(l.UsedAt) >= idle
		if l.Occupied() || !isIdle && l.damage == nil {
			return state.Change{}, nil
		}
		if l.damage != nil {
			k.Warn(fmt.Errorf("%w; it was set aside", l.damage))
		}
		dropped, lastDropped, l.change.Delete = dropped+1, snapshot.Place, true
		return l.commit()
	})
	return dropped, err
}

// sweep drops a few keys that have expired. A fault in someone else's key is not this call's concern.
func (k Keys) sweep() {
	_ = k.Store.Sweep(state.Keys, func(snapshot state.Snapshot) (state.Change, error) {
		l, err := openLedger(snapshot, "")
		if err != nil || l.damage != nil {
			return state.Change{}, err
		}
		l.ahead("")
		return l.commit()
	})
}

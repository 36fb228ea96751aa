package keys

import (
	"errors"
	"fmt"
	"slices"

	"guard/internal/rules"
	"guard/internal/state"
)

// When guard is upgraded under a running command, that command's guard has yet to record its result, and cannot read
// a record of a newer format. So until it has ended, the record keeps its format, and the key is busy.

var errOlderGuard = errors.New("a run of an older guard holds it; try again when that has ended, or end it with guard cancel")

// commitMarks writes only what asks the older guard to stop a run or to release a section.
func (tx *transaction) commitMarks() (change state.Change, err error) {
	if !tx.onlyMarks {
		return change, fmt.Errorf("key %q: %w", tx.Key, errOlderGuard)
	}
	change = state.Change{Keep: tx.change.Keep, Durable: true, Urgent: true}
	change.Data, err = state.WithHolders(tx.snapshot.Data, func(stored *rules.Holder) {
		if holder := tx.Holder(stored.ID); holder != nil {
			stored.Stop, stored.Released = holder.Stop, holder.Released
		}
	})
	return change, err
}

// refusalByOlderGuard is the verdict on a key that an older guard holds, or waits for. Such a waiter would fail if the format changed.
func (w *waiter) refusalByOlderGuard(txs []*transaction) (v Verdict, refused bool) {
	isOthers := func(tx *transaction) func(string) bool {
		return func(ticket string) bool { return ticket != w.ticket && tx.isAlive(ticket) }
	}
	for i, claim := range w.request.claims() {
		if tx := txs[i]; tx.isHeldByOlderGuard || tx.Version < state.Version && slices.ContainsFunc(tx.Waiters, isOthers(tx)) {
			if v = tx.judge(w.request, claim, w.ticket); v.Allowed() {
				v.Obstacle = rules.Obstacle{Reason: rules.Busy, Blockers: tx.Holders}
			}
			return v, true
		}
	}
	return v, false
}

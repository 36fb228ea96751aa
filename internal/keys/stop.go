package keys

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
)

// remindEvery is how often a run is told to stop, as its guard may die or be stopped before it acts.
const remindEvery = time.Second

// maxOrphanWait is how long a call with no --wait stays to see an orphan die. It covers the default --kill-after.
const maxOrphanWait = 12 * time.Second

// keyHolder is a holder, with the key that it holds and the time at which it was seen.
type keyHolder struct {
	rules.Holder
	key  string
	seen time.Time
}

func (tx *transaction) markToStop(id string, cause rules.StopCause) keyHolder {
	holder := tx.Holder(id)
	holder.AskToStop(cause, tx.now)
	return keyHolder{*holder, tx.Key, tx.now}
}

// mayOutliveTimeout reports whether a holder's command would pass its deadline if its guard died. Under a lease, it dies with its guard.
func (k Keys) mayOutliveTimeout(holder rules.Holder) bool {
	return !holder.Deadline.IsZero() && !k.Store.Traits().Leases
}

// isOverdueOrphan reports whether a holder has passed a timeout that nobody is left to enforce.
func (k Keys) isOverdueOrphan(holder rules.Holder, now time.Time) bool {
	return k.mayOutliveTimeout(holder) && now.After(holder.Deadline) && holder.Guard.Liveness() == pid.Dead
}

func (w *waiter) markOrphans(txs []*transaction) (orphans []keyHolder) {
	for _, tx := range txs {
		for _, holder := range tx.Holders {
			if !w.toldToStop[holder.ID] && w.keys.isOverdueOrphan(holder, tx.now) {
				orphans = append(orphans, tx.markToStop(holder.ID, rules.StopTimedOut))
			}
		}
	}
	return orphans
}

func (w *waiter) stopOrphans(ctx context.Context, orphans []keyHolder) {
	limit := maxOrphanWait
	if w.request.MaxWait > 0 {
		limit = w.timeLeft()
	}
	ctx, cancel := context.WithTimeout(ctx, max(limit, storeGrace))
	defer cancel()
	for _, orphan := range orphans {
		w.keys.tellToStop(ctx, orphan)
		w.toldToStop[orphan.ID] = true
	}
}

// supersede marks the runs in the caller's way, if nothing else is and they can be stopped. It puts an earlier caller that was doing the same out of the line.
func (w *waiter) supersede(txs []*transaction, verdicts []Verdict) (marked []keyHolder) {
	if verdicts[0].Elsewhere != "" || verdicts[0].IsOtherCommand {
		return nil
	}
	inTheWay := make([][]rules.Holder, len(txs))
	for i, claim := range w.request.claims() {
		var enough bool
		verdicts[i].asked.HeldLockFile = ""
		if inTheWay[i], enough = rules.InTheWay(claim.Policy, &txs[i].Record, verdicts[i].asked, txs[i].now); !enough {
			return nil
		}
	}
	all := slices.Concat(inTheWay...)
	if slices.ContainsFunc(all, func(holder rules.Holder) bool { return holder.Stop == nil && whyUnstoppable(holder) != nil }) {
		return nil
	}
	if len(all) > 0 {
		if path, err := w.locks.except(all).probe(); err != nil {
			return nil
		} else if path != "" {
			verdicts[0].Obstacle = rules.Obstacle{Reason: rules.Busy, LockFile: path}
			return nil
		}
	}
	for i, tx := range txs {
		if tx.Successor != "" && tx.Successor != w.ticket && !verdicts[i].Nested {
			tx.release(tx.Successor)
		}
		for _, holder := range inTheWay[i] {
			marked = append(marked, tx.markToStop(holder.ID, rules.StopSuperseded))
		}
	}
	return marked
}

// remind tells the superseded runs to stop, and returns when it is time to look again.
func (w *waiter) remind(ctx context.Context, holders []keyHolder) {
	for _, holder := range holders {
		w.keys.tellToStop(ctx, holder)
	}
	Sleep(ctx, remindEvery)
}

// tellToStop gets a marked holder on its way. Its guard does the stopping, wherever it is; for a dead one on this host, this process does.
func (k Keys) tellToStop(ctx context.Context, holder keyHolder) {
	switch liveness := holder.Guard.Liveness(); {
	case holder.Owner != "":
		// The mark has ended the hold on this key. It must end on its others too.
		_, _ = k.endUnkept(context.WithoutCancel(ctx), holder.Holder, func(other *rules.Holder, _ time.Time) { other.Stop = holder.Stop })
	case holder.Released != nil:
		// There is nothing to stop, and its keeper has only to record the end.
	case liveness == pid.Dead && holder.Section:
		if k.isFirstToSignal(ctx, holder) {
			Terminate([]pid.Identity{holder.Command}, holder.Guard)
		}
	case liveness == pid.Dead && k.StopOrphan != nil:
		k.stopOrphan(ctx, holder)
	}
	Continue(holder.Guard)
	_ = k.Store.Wake(ctx, keyRef(holder.key), holder.ID)
}

func (k Keys) stopOrphan(ctx context.Context, holder keyHolder) {
	if snapshot, err := k.Store.Read(ctx, keyRef(holder.key)); err == nil && holder.Command.PID == 0 {
		// Its guard died before it had put the pid in the record.
		runs := snapshot.Holders()
		if i := slices.IndexFunc(runs, func(run state.Occupant) bool { return run.ID == holder.ID }); i >= 0 {
			holder.Command = runs[i].Command
		}
	}
	grace := holder.KillAfter
	if grace != state.Forever {
		grace = max(grace-holder.seen.Sub(holder.Stop.At), 0)
	}
	if !k.isFirstToSignal(ctx, holder) {
		// A command that is cleaning up must not be interrupted again. CONT does no harm, and KILL still follows.
		holder.Signal = syscall.SIGCONT
	}
	k.StopOrphan(ctx, holder.Holder, grace)
}

// isFirstToSignal notes in the record that this process sends the signal which a dead guard cannot, unless another has done so.
func (k Keys) isFirstToSignal(ctx context.Context, orphan keyHolder) (first bool) {
	if orphan.Stop.Signalled || orphan.Command.IsForbidden() {
		return false
	}
	err := k.updateOne(ctx, orphan.key, func(tx *transaction) error {
		holder := tx.Holder(orphan.ID)
		if first = holder != nil && holder.Stop != nil && !holder.Stop.Signalled; first {
			holder.Stop.Signalled, tx.change.Urgent = true, true
		}
		return nil
	})
	return first && err == nil
}

// whyUnstoppable is nil unless this process can see that a request to stop the holder would have no effect.
func whyUnstoppable(holder rules.Holder) error {
	switch guard, command := holder.Guard, holder.Command; {
	case guard.Frozen():
		return fmt.Errorf("its guard, pid %d, is in a frozen cgroup; thaw that first, as with systemctl thaw", guard.PID)
	case guard.Stopped() && guard.IsForbidden(), guard.Liveness() == pid.Dead && command.IsForbidden():
		return fmt.Errorf("its guard is stopped or dead, and pid %d is another user's; ask as that user or as root", holder.PID())
	case holder.Section && holder.Released == nil && command.Ignores(syscall.SIGTERM):
		return fmt.Errorf("the shell that holds it ignores TERM; run guard release there, or end it with kill -KILL %d", command.PID)
	}
	return nil
}

// DefaultKillAfter is the time between TERM and KILL, unless a call says otherwise.
const DefaultKillAfter = 10 * time.Second

// Signal signals a process only if it is provably that process.
func Signal(process pid.Identity, sig syscall.Signal) {
	if process.Liveness() == pid.Alive {
		_ = syscall.Kill(process.PID, sig)
	}
}

// Continue sends CONT to a guard that is provably that process, and stopped.
func Continue(guard pid.Identity) {
	if guard.Stopped() {
		Signal(guard, syscall.SIGCONT)
	}
}

// Unblocking does the work of a command that clears obstacles. If a guard that was stopped in mid-update is one, it continues that guard.
func Unblocking(ctx context.Context, store state.Records, work func(context.Context) error) error {
	if store.Traits().Remote {
		return work(ctx)
	}
	brief, cancel := context.WithTimeout(ctx, storeGrace)
	defer cancel()
	err := work(brief)
	if held, ok := errors.AsType[*state.HeldError](err); ok {
		Continue(held.Holder)
	} else if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return work(ctx)
}

// scriptPatience is how long cancel waits in silence for a script, which is never sent KILL.
const scriptPatience = 5 * time.Second

// Cancel stops one of a key's runs, and returns when it is gone. If the run cannot be stopped, it changes nothing and says why.
func (k Keys) Cancel(ctx context.Context, key, id string) error {
	tx, err := k.readOne(ctx, key)
	if err != nil {
		return err
	}
	if holder := tx.Holder(id); holder != nil {
		if err := whyUnstoppable(*holder); err != nil {
			return fmt.Errorf("cannot cancel the run of key %q: %w", key, err)
		}
		if holder.Section {
			advice := fmt.Errorf("the script that holds key %q, pid %d on %s, goes on after TERM; waiting until it releases the key or ends", key, holder.PID(), holder.Host)
			defer time.AfterFunc(scriptPatience, func() { k.Warn(advice) }).Stop()
		}
	}
	return k.untilGone(ctx, key, id, func(holder *rules.Holder, now time.Time) { holder.AskToStop(rules.StopCancelled, now) })
}

// untilGone marks a holder, and tells it so until it has left the key.
func (k Keys) untilGone(ctx context.Context, key, id string, mark func(*rules.Holder, time.Time)) error {
	for ctx.Err() == nil {
		var marked *keyHolder
		err := Unblocking(ctx, k.Store, func(ctx context.Context) error {
			return k.updateOne(ctx, key, func(tx *transaction) error {
				marked, tx.change.Urgent, tx.onlyMarks = nil, true, true
				if !tx.stored() && !tx.Occupied() {
					return ErrNoKey
				} else if holder := tx.Holder(id); holder != nil {
					mark(holder, tx.now)
					marked = &keyHolder{*holder, key, tx.now}
				}
				return nil
			})
		})
		if errors.Is(err, ErrNoKey) {
			return nil
		} else if err != nil || marked == nil {
			return err
		}
		k.tellToStop(ctx, *marked)
		watching, cancel := context.WithTimeout(ctx, remindEvery)
		k.watch(watching, key, marked.Holder)
		cancel()
	}
	return context.Cause(ctx)
}

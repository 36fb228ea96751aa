package keys

import (
	"context"
	"errors"
	"slices"
	"sync"
	"syscall"
	"time"

	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
)

// StatusTimedOut is the status of a run that was stopped at its deadline.
const StatusTimedOut = 124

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

// markToStop asks a holder to stop, unless someone already has.
func (tx *transaction) markToStop(id string, cause rules.StopCause) keyHolder {
	holder := tx.Holder(id)
	if holder.Stop == nil {
		holder.Stop = &rules.Stop{Cause: cause, At: tx.now}
	}
	return keyHolder{*holder, tx.Key, tx.now}
}

// markOrphans finds the runs whose timeout nobody is left to enforce.
func (w *waiter) markOrphans(txs []*transaction) (orphans []keyHolder) {
	for _, tx := range txs {
		for _, holder := range tx.Holders {
			isOverdue := !holder.Deadline.IsZero() && tx.now.After(holder.Deadline) && !holder.Ended
			if isOverdue && !w.toldToStop[holder.ID] && !w.keys.Store.SpansHosts() && holder.Guard.Liveness() == pid.Dead {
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

// supersede marks the runs in the caller's way, if nothing else is, and puts an earlier caller that was doing the same out of the line.
func (w *waiter) supersede(txs []*transaction, verdicts []Verdict) (marked []keyHolder) {
	inTheWay := make([][]rules.Holder, len(txs))
	for i, claim := range w.request.claims() {
		var enough bool
		verdicts[i].asked.HeldLockFile = ""
		if inTheWay[i], enough = rules.InTheWay(claim.Policy, &txs[i].Record, verdicts[i].asked, txs[i].now); !enough {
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
	case liveness == pid.Dead && k.StopOrphan != nil && !k.Store.SpansHosts():
		k.stopOrphan(ctx, holder)
	case liveness == pid.Alive && holder.Bound == 0 && holder.Stop.At.Equal(holder.seen):
		// An older guard does not listen for wakeups, but passes a signal on. Only the call that marked it sends one.
		_ = syscall.Kill(holder.Guard.PID, syscall.SIGTERM)
	}
	Continue(holder.Guard)
	_ = k.Store.Wake(ctx, keyRef(holder.key), holder.ID)
}

func (k Keys) stopOrphan(ctx context.Context, holder keyHolder) {
	if snapshot, err := k.Store.Read(ctx, keyRef(holder.key)); err == nil && holder.Command.PID == 0 {
		// Its guard died before it had put the pid in the record.
		runs := snapshot.Holders()
		if i := slices.IndexFunc(runs, func(run state.Run) bool { return run.ID == holder.ID }); i >= 0 {
			holder.Command = runs[i].Command
		}
	}
	grace := holder.KillAfter
	if holder.Bound == 0 {
		grace = DefaultKillAfter
	}
	if grace != state.Forever {
		grace = max(grace-holder.seen.Sub(holder.Stop.At), 0)
	}
	k.StopOrphan(ctx, holder.Holder, grace)
}

// DefaultKillAfter is the time between TERM and KILL, unless a call says otherwise.
const DefaultKillAfter = 10 * time.Second

// Continue sends CONT to a guard that is provably that process, and stopped.
func Continue(guard pid.Identity) {
	if guard.Stopped() {
		_ = syscall.Kill(guard.PID, syscall.SIGCONT)
	}
}

// Unblocking does the work of a command that clears obstacles. If a guard that was stopped in mid-update is one, it continues that guard.
func Unblocking(ctx context.Context, store state.Records, work func(context.Context) error) error {
	if store.SpansHosts() {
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

// Cancel stops a key's runs, or the one with that id, and returns when they are gone. It counts them.
func (k Keys) Cancel(ctx context.Context, key, id string) (count int, err error) {
	var wanted []string
	for first := true; ; first = false {
		tx, err := k.readOne(ctx, key)
		if err != nil {
			return 0, err
		}
		for _, holder := range tx.Holders {
			if first && (id == "" || holder.ID == id) {
				wanted = append(wanted, holder.ID)
			}
		}
		if !slices.ContainsFunc(wanted, func(id string) bool { return tx.Holder(id) != nil }) {
			return len(wanted), nil
		}
		holders, err := k.markCancelled(ctx, key, wanted)
		if err != nil {
			return 0, err
		}
		var telling sync.WaitGroup
		for _, holder := range holders {
			telling.Go(func() {
				k.tellToStop(ctx, holder)
				watching, cancel := context.WithTimeout(ctx, remindEvery)
				defer cancel()
				k.Store.Watch(watching, keyRef(key), runOf(holder.Holder))
			})
		}
		telling.Wait()
	}
}

func (k Keys) markCancelled(ctx context.Context, key string, ids []string) (holders []keyHolder, err error) {
	err = Unblocking(ctx, k.Store, func(ctx context.Context) error {
		return k.updateOne(ctx, key, func(tx *transaction) error {
			holders, tx.change.Urgent = nil, true
			for _, id := range ids {
				if tx.Holder(id) != nil {
					holders = append(holders, tx.markToStop(id, rules.StopCancelled))
				}
			}
			return nil
		})
	})
	return holders, err
}

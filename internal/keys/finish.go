package keys

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"guard/internal/rules"
)

// What is recorded after a command has run can fail only with a warning.

// Failures counts a key's failures in a row, before a run's result and after it.
type Failures struct {
	Before, After int
	// OwesAlert is set if the key has an alert for the caller to send.
	OwesAlert bool
	// Uncounted is why the store did not take the result, if it did not.
	Uncounted error
}

// Finish records the result and frees the slot. In a crowd another caller may record the end of a command
// that ended by itself, and the failures then leave out the runs that ended just before it. Record counts them all.
func (s *Slot) Finish(ctx context.Context, result rules.Result) Failures {
	defer s.close(ctx)
	result.Took = time.Since(s.admittedAt)
	return s.keys.record(ctx, s.request, func(i int, tx *transaction) {
		s.end(i, tx, result)
		s.release(tx)
		tx.change.Handover = s.handover(result)
	})
}

// Record is Finish for a run that still needs its slot, as for a hook. Release then frees it.
func (s *Slot) Record(ctx context.Context, result rules.Result) Failures {
	result.Took = time.Since(s.admittedAt)
	s.result = new(result)
	return s.keys.record(ctx, s.request, func(i int, tx *transaction) {
		s.end(i, tx, result)
		s.result.FinishedAt = tx.now
		if holder := tx.Holder(s.Holder().ID); holder != nil {
			holder.Ended, holder.RetryAt, holder.RetryCost = true, time.Time{}, 0
		}
	})
}

// Release frees the slot. It records a result only if Record has failed to. If nothing has started, the quota is refunded.
func (s *Slot) Release(ctx context.Context) Failures {
	defer s.close(ctx)
	if s.isRenewal {
		return Failures{}
	}
	return s.keys.record(ctx, s.request, func(i int, tx *transaction) {
		switch holder := tx.Holder(s.Holder().ID); {
		case holder == nil:
		case holder.Ended && s.result != nil && s.result.Reason == rules.ReasonHook:
			tx.failHook(s.holders[i], *s.result)
		case holder.Ended:
		case s.result != nil:
			s.end(i, tx, *s.result)
		default:
			s.refund(i, tx)
			tx.dropLog(*holder)
		}
		s.release(tx)
	})
}

func (s *Slot) end(i int, tx *transaction, result rules.Result) {
	// If another caller has already counted a lost run as dead, or seen the end of a section, that stands.
	if result.Reason != rules.ReasonLost && !s.Holder().Section || tx.Holder(s.Holder().ID) != nil {
		s.refund(i, tx)
		tx.end(s.holders[i], result, s.Kept)
	}
	tx.change.Urgent = result.Reason == rules.ReasonCancelled
}

func (s *Slot) refund(i int, tx *transaction) {
	if s.unspent {
		tx.Refund(s.request.asks(s.request.claims()[i]), s.Verdict.Now, tx.now)
	}
}

// release lets go of the lock files first, or the next in line would find them still held.
func (s *Slot) release(tx *transaction) {
	s.locks.release()
	tx.release(s.Holder().ID)
}

// close frees the slot even if that could not be recorded.
func (s *Slot) close(ctx context.Context) {
	s.markClosed()
	s.locks.release()
	closeAll(s.presences)
	s.keys.sweep(ctx)
}

// RecordFailedStart puts a call that got no slot into its keys' history, which should say why nothing ran.
func (k Keys) RecordFailedStart(ctx context.Context, request Request, result rules.Result) Failures {
	return k.record(ctx, request, func(i int, tx *transaction) {
		if expected := request.claims()[i].ExpectEvery; expected != nil {
			tx.Expect(*expected, tx.now)
		}
		tx.end(request.Holder, result, rules.Kept{})
	})
}

// A shortage of descriptors or memory usually passes, and must not make a run look as if it had died unseen.
const (
	shortageTries = 50
	shortagePause = 100 * time.Millisecond
)

// record makes a change after the fact, on each of a request's keys.
func (k Keys) record(ctx context.Context, request Request, edit func(int, *transaction)) (failures Failures) {
	update := func() error {
		_, err := k.update(ctx, request.refs(), func(txs []*transaction) error {
			// A run that has died unseen gets its alert before this result can hide it.
			txs[0].DecideAlert(request.AlertAfter)
			failures.Before = txs[0].Failures
			for i, claim := range request.claims() {
				if tx := txs[i]; !tx.stored() || tx.damage != nil {
					tx.Adopt(claim.Policy)
				} else if tx.Holder(request.Holder.ID) != nil {
					// A reset during the run has made the record forget its rules.
					tx.Remember(claim.Policy)
				}
				edit(i, txs[i])
			}
			failures.After, failures.OwesAlert = txs[0].Failures, txs[0].DecideAlert(request.AlertAfter)
			return nil
		})
		return err
	}
	err := update()
	for try := 1; isShortage(err) && try < shortageTries && Sleep(ctx, shortagePause); try++ {
		err = update()
	}
	if err != nil {
		failures.Uncounted = fmt.Errorf("the end of this run was not recorded: %w", err)
		k.Warn(failures.Uncounted)
	}
	return failures
}

func isShortage(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}

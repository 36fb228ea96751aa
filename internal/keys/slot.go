package keys

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"guard/internal/pid"
	"guard/internal/state"
)

// ErrLeaseLost is a run that was stopped before another host could take its slot.
var ErrLeaseLost = errors.New("the lease could not be renewed, so the command was stopped before another host could take its slot")

// Slot is the right to run, from Acquire until Finish or Release. What is recorded after
// the command has run can fail only with a warning.
type Slot struct {
	// Verdict is the one that allowed the latest attempt, with the allowances that it left.
	Verdict Verdict

	keys      Keys
	request   Request
	lock      *lockFile
	presences []state.Presence
	// lease ends, with ErrLeaseLost, when a presence does. killBy is set before that.
	lease     context.Context
	loseLease context.CancelCauseFunc
	killBy    chan time.Time
	// unspent is set while an attempt has been charged but not started.
	unspent bool
}

func (k Keys) newSlot(request Request, verdict Verdict, presence state.Presence, lock *lockFile) *Slot {
	s := &Slot{Verdict: verdict, keys: k, request: request, lock: lock, killBy: make(chan time.Time, 1), unspent: true}
	s.request.Holder.StartedAt = verdict.Now
	s.lease, s.loseLease = context.WithCancelCause(context.Background())
	s.Share(presence)
	return s
}

// Share has the command keep a further presence alive, and makes the loss of that presence the loss of the slot.
func (s *Slot) Share(presence state.Presence) {
	s.presences = append(s.presences, presence)
	if lost := presence.Lost(); lost != nil {
		go func() {
			deadline := <-lost
			s.loseLease(fmt.Errorf("key %q: %w", s.request.Key, ErrLeaseLost))
			s.killBy <- deadline
		}()
	}
}

// Context returns a context that also ends, with ErrLeaseLost, when the slot is lost.
func (s *Slot) Context(parent context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	stop := context.AfterFunc(s.lease, func() { cancel(context.Cause(s.lease)) })
	return ctx, func() { stop(); cancel(nil) }
}

// Lost is the reason why the slot was lost, or nil.
func (s *Slot) Lost() error { return context.Cause(s.lease) }

// KillBy delivers the time by which the command must be dead, if the slot is lost.
func (s *Slot) KillBy() <-chan time.Time { return s.killBy }

// IsLeased reports whether the slot ends with guard, so that the command must too.
func (s *Slot) IsLeased() bool { return s.keys.Store.SpansHosts() }

// Descriptors are the locks for the command to inherit, so that it keeps the slot if guard is killed.
func (s *Slot) Descriptors() (files []*os.File) {
	for _, presence := range s.presences {
		if file := presence.Descriptor(); file != nil {
			files = append(files, file)
		}
	}
	if s.lock.held != nil {
		files = append(files, s.lock.held)
	}
	return files
}

// These delays spare a brief command one write of the record. Under a lease, the pid proves nothing and is only shown.
const (
	recordPIDAfter       = 10 * time.Millisecond
	recordLeasedPIDAfter = time.Second
)

// Started notes the command's process beside its presence at once, and in the record if it lasts,
// where status can show it and deleting the presence cannot lose it. Call the result when it ends.
func (s *Slot) Started(command pid.Identity) (ended func()) {
	s.unspent = false
	s.attach(command)
	delay := recordPIDAfter
	if s.IsLeased() {
		delay = recordLeasedPIDAfter
	}
	ctx, cancel := context.WithCancel(context.Background())
	timer := time.AfterFunc(delay, func() {
		_, _ = s.keys.update(ctx, s.request.Key, func(tx *transaction) error {
			if holder := tx.Holder(s.request.Holder.ID); holder != nil {
				holder.Command = command
			}
			// Once the command has ended, its pid must not come back into the record.
			return ctx.Err()
		})
	})
	return func() { timer.Stop(); cancel() }
}

func (s *Slot) attach(command pid.Identity) {
	for _, presence := range s.presences {
		presence.Attach(command, nil)
	}
}

// Recharge spends quota for another attempt, if the quota allows.
func (s *Slot) Recharge(ctx context.Context) (v Verdict, err error) {
	_, err = s.keys.update(ctx, s.request.Key, func(tx *transaction) error {
		if holder := tx.Holder(s.request.Holder.ID); holder != nil {
			// The last attempt's process is dead, and must not vouch for the next.
			holder.Command = pid.Identity{}
		} else if s.IsLeased() {
			s.loseLease(fmt.Errorf("key %q: %w", s.request.Key, ErrLeaseLost))
			return s.Lost()
		}
		v = tx.judgeRetry(s.request.Policy)
		if v.Allowed() {
			tx.Spend(s.request.Policy, tx.now)
			v.Allowances = tx.judgeRetry(s.request.Policy).Allowances
		}
		return nil
	})
	s.attach(pid.Identity{})
	if err == nil && v.Allowed() {
		s.Verdict, s.unspent = v, true
	}
	return v, err
}

// Finish records the result and frees the slot. It returns the failures in a row, with this one.
func (s *Slot) Finish(ctx context.Context, result Result) (failures int) {
	defer s.close(ctx)
	return s.keys.record(ctx, s.request, func(tx *transaction) {
		s.end(tx, result)
		s.release(tx)
	})
}

// Record is Finish for a run that still needs its slot, as for a hook. Release then frees it.
func (s *Slot) Record(ctx context.Context, result Result) (failures int) {
	return s.keys.record(ctx, s.request, func(tx *transaction) {
		s.end(tx, result)
		if holder := tx.Holder(s.request.Holder.ID); holder != nil {
			holder.Ended = true
		}
	})
}

// Release frees the slot and records no result. If nothing has started, it is as if the call had not been made.
func (s *Slot) Release(ctx context.Context) {
	defer s.close(ctx)
	s.keys.record(ctx, s.request, func(tx *transaction) {
		if holder := tx.Holder(s.request.Holder.ID); holder != nil && !holder.Ended {
			s.refund(tx)
		}
		s.release(tx)
	})
}

func (s *Slot) end(tx *transaction, result Result) {
	// If another caller has already counted a lost run as dead, that stands.
	if result.Reason != ReasonLost || tx.Holder(s.request.Holder.ID) != nil {
		s.refund(tx)
		tx.end(s.request.Holder, result)
	}
}

func (s *Slot) refund(tx *transaction) {
	if s.unspent {
		tx.Refund(s.Verdict.Now, tx.now)
	}
}

// release lets go of the lock file first, or the next in line would find it still held.
func (s *Slot) release(tx *transaction) {
	s.lock.release()
	tx.release(s.request.Holder.ID)
}

// close frees the slot even if that could not be recorded.
func (s *Slot) close(ctx context.Context) {
	s.lock.release()
	s.presences[0].Close()
	s.keys.sweep(ctx)
}

// RecordFailedStart puts a call that got no slot into the history, which should say why nothing ran.
func (k Keys) RecordFailedStart(ctx context.Context, request Request, result Result) (failures int) {
	return k.record(ctx, request, func(tx *transaction) { tx.end(request.Holder, result) })
}

// record makes a change after the fact, and returns the failures in a row.
func (k Keys) record(ctx context.Context, request Request, edit func(*transaction)) (failures int) {
	_, err := k.update(ctx, request.Key, func(tx *transaction) error {
		if !tx.stored() || tx.damage != nil {
			tx.Adopt(request.Policy)
		} else if tx.Holder(request.Holder.ID) != nil {
			// A reset during the run has made the record forget its rules.
			tx.Remember(request.Policy)
		}
		edit(tx)
		failures = tx.Failures
		return nil
	})
	if err != nil {
		k.Warn(fmt.Errorf("the end of this run was not recorded: %w", err))
	}
	return failures
}

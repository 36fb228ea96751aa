package keys

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
)

// The causes with which a slot's context ends.
var (
	ErrLeaseLost  = errors.New("the lease could not be renewed, so the command was stopped; another run may have started before that")
	ErrCancelled  = errors.New("cancelled")
	ErrSuperseded = errors.New("superseded by a newer call")
)

// Slot is the right to run, from Acquire until Finish or Release.
type Slot struct {
	// Verdict is the one that allowed the latest attempt, with the allowances that it left.
	Verdict Verdict
	// Kept is what the run's log holds. Whoever closes the log sets it, before the result is recorded.
	Kept rules.Kept

	keys    Keys
	request Request
	locks   lockFiles
	// admittedAt is by this process's own clock, which nobody can set.
	admittedAt time.Time
	// holders and presences have one for each key.
	holders   []rules.Holder
	presences []state.Presence
	// lease ends, with ErrLeaseLost, when a presence does.
	lease     context.Context
	loseLease context.CancelCauseFunc
	killBy    chan time.Time
	// closed ends when the slot is freed.
	closed     context.Context
	markClosed context.CancelFunc
	// unspent is set while an attempt has been charged but not started.
	unspent bool
	// isRenewal is set if the slot is that of an earlier call's hold, which is not this call's to give back.
	isRenewal bool
	// result is what Record was given, if it was called.
	result *rules.Result
	// stopHeeded is set once a section has been told to stop, and waits only for its release.
	stopHeeded atomic.Bool
}

func (k Keys) newSlot(request Request, verdict Verdict, holders []rules.Holder, presences []state.Presence, locks lockFiles) *Slot {
	s := &Slot{
		Verdict: verdict, keys: k, request: request, locks: locks, holders: holders, presences: presences,
		killBy: make(chan time.Time, len(presences)+1), unspent: true, admittedAt: time.Now(),
	}
	s.closed, s.markClosed = context.WithCancel(context.Background())
	s.lease, s.loseLease = context.WithCancelCause(context.Background())
	for _, presence := range presences {
		s.watchLease(presence)
	}
	return s
}

// Holder is the run as its own key knows it.
func (s *Slot) Holder() rules.Holder { return s.holders[0] }

func (s *Slot) watchLease(presence state.Presence) {
	if lost := presence.Lost(); lost != nil {
		go func() {
			select {
			case deadline := <-lost:
				s.lose()
				s.killBy <- deadline
			case <-s.closed.Done():
			}
		}()
	}
}

func (s *Slot) lose() { s.loseLease(fmt.Errorf("key %q: %w", s.request.Key, ErrLeaseLost)) }

// Lost is the reason why the slot was lost, or nil.
func (s *Slot) Lost() error { return context.Cause(s.lease) }

// KillBy delivers the time by which the command must be dead, if the slot is lost.
func (s *Slot) KillBy() <-chan time.Time { return s.killBy }

// IsLeased reports whether the slot ends with guard, so that the command must too.
func (s *Slot) IsLeased() bool { return s.keys.Store.Traits().Leases }

// Descriptors are the locks for the command to inherit, so that it keeps the slot if guard is killed.
func (s *Slot) Descriptors() (files []*os.File) {
	for _, presence := range s.presences {
		if file := presence.Descriptor(); file != nil {
			files = append(files, file)
		}
	}
	return append(files, s.locks.descriptors()...)
}

// These delays spare a brief command work that only a lasting one needs: listening for a request to stop, and writing
// its pid to the record. Under a lease both cost a round trip, and the pid proves nothing.
const (
	lastingAfter         = 10 * time.Millisecond
	lastingAfterLeased   = 250 * time.Millisecond
	recordLeasedPIDAfter = time.Second
)

// On files, a wakeup is lost if the presence's files were deleted, so a holder also looks by itself.
// It looks often where it cannot listen at all.
const (
	lookEvery     = 2 * time.Second
	lookEveryDeaf = 500 * time.Millisecond
)

// Context returns a context that also ends when the slot is lost, or someone asks the run to stop.
func (s *Slot) Context(parent context.Context) (context.Context, func()) {
	ctx, end := context.WithCancelCause(parent)
	stopLease := context.AfterFunc(s.lease, func() { end(s.Lost()) })
	delay := lastingAfter
	if s.IsLeased() {
		delay = lastingAfterLeased
	}
	if s.Holder().Section {
		// Its release may come at once, and waits for the answer.
		delay = 0
	}
	timer := time.AfterFunc(delay, func() {
		for i := range s.presences {
			go func() { end(s.awaitStop(ctx, i)) }()
		}
	})
	return ctx, func() {
		timer.Stop()
		stopLease()
		end(nil)
	}
}

// awaitStop returns the cause for which the run was marked on one of its keys, or nil when ctx ends.
func (s *Slot) awaitStop(ctx context.Context, key int) error {
	var wakeups <-chan struct{}
	for ctx.Err() == nil {
		var look <-chan time.Time
		if wakeups == nil {
			wakeups, _ = s.presences[key].Wakeups(ctx)
		}
		tx, err := s.keys.readOne(ctx, s.request.claims()[key].Key)
		if err != nil || wakeups == nil {
			look = time.After(lookEveryDeaf)
		} else if !s.IsLeased() {
			look = time.After(lookEvery)
		}
		if err == nil {
			if cause := s.causeIn(tx); cause != nil {
				return cause
			}
		}
		select {
		case <-ctx.Done():
		case <-wakeups:
		case <-look:
		}
	}
	return nil
}

func (s *Slot) causeIn(tx *transaction) error {
	switch holder := tx.Holder(s.Holder().ID); {
	case holder == nil:
		return nil
	case holder.Released != nil:
		return Released(*holder.Released)
	case holder.Stop == nil || s.stopHeeded.Load():
		return nil
	case holder.Stop.Cause == rules.StopSuperseded:
		return ErrSuperseded
	}
	return ErrCancelled
}

// Started notes the command's process beside its presence at once, and in the record if it lasts,
// where status can show it and deleting the presence cannot lose it. Call the result when it ends.
func (s *Slot) Started(command pid.Identity) (ended func()) {
	s.unspent = false
	s.attach(command)
	delay := lastingAfter
	if s.IsLeased() && !s.Holder().Section {
		delay = recordLeasedPIDAfter
	}
	ctx, cancel := context.WithCancel(context.Background())
	timer := time.AfterFunc(delay, func() {
		_, _ = s.keys.update(ctx, s.request.refs(), func(txs []*transaction) error {
			for _, tx := range txs {
				if holder := tx.Holder(s.request.Holder.ID); holder != nil {
					holder.Command = command
				}
			}
			// Once the command has ended, its pid must not come back into the record.
			return ctx.Err()
		})
	})
	return func() { timer.Stop(); cancel() }
}

func (s *Slot) attach(command pid.Identity) {
	for i, presence := range s.presences {
		holder := s.holders[i]
		holder.Deadline = deadlineAfter(s.Verdict.Now, s.request.Timeout)
		presence.Attach(command, noteOf(holder))
	}
}

// Recharge spends quota for another attempt, if the quotas and the pauses of its keys allow.
func (s *Slot) Recharge(ctx context.Context) (v Verdict, err error) {
	if s.unspent {
		return s.Verdict, nil
	}
	claims := s.request.claims()
	_, err = s.keys.update(ctx, s.request.refs(), func(txs []*transaction) error {
		var verdicts []Verdict
		for i, tx := range txs {
			verdicts = append(verdicts, tx.judgeRetry(s.request, claims[i]))
		}
		v = mostInTheWay(verdicts)
		for i, tx := range txs {
			if holder := tx.Holder(s.Holder().ID); holder != nil {
				// The last attempt's process is dead, and must not vouch for the next.
				holder.Command, holder.RetryAt, holder.RetryCost = pid.Identity{}, v.RetryAt, 0
				if !verdicts[i].Allowed() {
					holder.RetryCost = claims[i].Cost
				}
				holder.Deadline = deadlineAfter(v.NotBefore, s.request.Timeout)
			} else if s.IsLeased() {
				s.lose()
				return s.Lost()
			}
			if v.Allowed() {
				tx.Spend(claims[i].Policy, s.request.asks(claims[i]), tx.now)
			}
		}
		if v.Allowed() {
			v.Allowances = txs[0].judgeRetry(s.request, claims[0]).Allowances
		}
		return nil
	})
	if err == nil && v.Allowed() {
		s.Verdict, s.unspent = v, true
	}
	s.attach(pid.Identity{})
	return v, err
}

package keys

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/timespec"
)

// ErrNested is a call that would wait for the very run that it is part of.
var ErrNested = errors.New("this call is nested inside a run of its own key, so waiting would deadlock: give it another key")

var errWaitOver = errors.New("--wait ran out before the store could answer")

const (
	// storeGrace is how long the store has to answer a caller whose time is up.
	storeGrace = 750 * time.Millisecond
	// leastServerWait lets even a caller with a short wait tell a server that is down from one that is slow.
	leastServerWait = 2 * time.Second
	// outagePause is the time between tries while the store is unavailable.
	outagePause = 500 * time.Millisecond
	// worthNoting is the shortest time for which the first in line records that it is held back.
	worthNoting = 100 * time.Millisecond
)

// waiter is one caller's way through the lines of its keys.
type waiter struct {
	keys      Keys
	request   Request
	began     time.Time
	locks     lockFiles
	awaitLock func(ctx context.Context, path string)

	// ticket is the caller's id in the lines, and places its presence in each.
	ticket string
	places []state.Presence
	// wakeups has the channel of each place that listens.
	wakeups map[int]<-chan struct{}
	// superseding is set once the caller has begun to stop runs in order to take their place.
	superseding bool
	// toldToStop are the holders that the caller has already tried to stop.
	toldToStop map[string]bool
}

func (k Keys) newWaiter(request Request) *waiter {
	return &waiter{
		keys: k, request: request, began: time.Now(), locks: newLockFiles(request.LockFiles),
		ticket: request.Ticket, toldToStop: map[string]bool{},
	}
}

func (w *waiter) timeLeft() time.Duration {
	if w.superseding && w.request.MaxWait == 0 {
		return state.Forever
	}
	return w.request.MaxWait - time.Since(w.began)
}

// step is what one transaction found, and what it leaves for the caller to do.
type step struct {
	// verdicts has one for each key, and verdict is their sum.
	verdicts []Verdict
	verdict  Verdict
	// waiting is false if the caller is done with the line.
	waiting bool
	// aside says on which keys the caller stands aside.
	aside     []bool
	presences []state.Presence
	// orphans have outlived their guard and their deadline, and superseded are in the caller's way.
	orphans, superseded []keyHolder
	// toWake are waiters who no longer have to wait for the caller.
	toWake    []keyWaiter
	newTicket string
}

type keyWaiter struct{ key, ticket string }

// wait tries until the caller is allowed, or will wait no longer. The transaction that finds so calls
// conclude, and the presences are those of the run that conclude enters, if any.
func (w *waiter) wait(ctx context.Context, conclude func([]*transaction, *Verdict)) (Verdict, []state.Presence, error) {
	var last Verdict
	for warnedOfOutage := false; ; {
		s, err := w.try(ctx, conclude)
		hasWaited := last.Record != nil
		switch {
		case hasWaited && errors.Is(err, state.ErrUnavailable) && w.timeLeft() > 0:
			// To fall back now would be to pass the very rule that the caller is waiting for.
			if !warnedOfOutage {
				w.keys.Warn(fmt.Errorf("%w; still waiting for key %q", err, w.request.Key))
			}
			warnedOfOutage = true
			Sleep(ctx, min(outagePause, w.timeLeft()))
		case hasWaited && errors.Is(err, errWaitOver) && !warnedOfOutage && !isHeld(err):
			return last, nil, nil
		case hasWaited && errors.Is(err, state.ErrUnavailable):
			return last, nil, fmt.Errorf("%w: %s", errWaitOver, err.Error())
		case err != nil:
			return last, nil, err
		case len(s.orphans) > 0:
			w.stopOrphans(ctx, s.orphans)
		case !s.waiting:
			return s.verdict, s.presences, nil
		default:
			last, warnedOfOutage = s.verdict, false
			if err := w.announce(s.verdict); err != nil {
				return last, nil, err
			}
			w.awaitChange(ctx, s)
		}
		if err := context.Cause(ctx); err != nil {
			return last, nil, err
		}
	}
}

func isHeld(err error) bool {
	_, held := errors.AsType[*state.HeldError](err)
	return held
}

// announce tells the caller why it waits, and fails if the wait could never end.
func (w *waiter) announce(v Verdict) error {
	if v.Nested && !w.superseding && (len(v.Blockers) > 0 || v.LockFile != "") {
		return fmt.Errorf("key %q: %w", v.Record.Key, ErrNested)
	}
	if v.LockFile != "" && inheritsFlock(v.LockFile) {
		w.keys.Warn(fmt.Errorf("this call was started by the holder of %s; if that waits for it, neither can go on", v.LockFile))
	}
	if w.request.OnWait != nil {
		w.request.OnWait(v)
	}
	return nil
}

// try is the one atomic step: the caller stays in line, joins it, or is done with it.
func (w *waiter) try(ctx context.Context, conclude func([]*transaction, *Verdict)) (s step, err error) {
	if limit := w.request.MaxWait; limit > 0 && limit <= timespec.MaxDuration {
		if w.keys.Store.SpansHosts() {
			limit = max(limit, leastServerWait)
		}
		var cancel context.CancelFunc
		// A caller that was itself stopped past its deadline still gets its last word.
		ctx, cancel = context.WithTimeoutCause(ctx, max(limit-time.Since(w.began), 0)+storeGrace, errWaitOver)
		defer cancel()
	}
	s.presences, err = w.keys.update(ctx, w.request.refsToJudge(), func(txs []*transaction) (err error) {
		if s, err = w.decide(txs); err == nil && !s.waiting && len(s.orphans) == 0 {
			conclude(txs, &s.verdict)
		}
		return err
	})
	if err != nil || !s.verdict.Allowed() {
		w.locks.release()
	}
	if err != nil {
		return s, err
	}
	if s.newTicket != "" {
		w.leaveLine()
		w.ticket, w.places = s.newTicket, s.presences
	}
	w.superseding = len(s.superseded) > 0 || w.superseding && s.waiting && s.verdict.Reason == rules.Busy
	for _, other := range s.toWake {
		_ = w.keys.Store.Wake(ctx, keyRef(other.key), other.ticket)
	}
	return s, nil
}

func (w *waiter) decide(txs []*transaction) (s step, err error) {
	if s.orphans = w.markOrphans(txs); len(s.orphans) > 0 {
		return s, nil
	}
	if s.verdicts, err = judge(txs, w.request, w.ticket, w.locks.try); err != nil {
		return s, err
	}
	s.verdict = mostInTheWay(s.verdicts)
	v := &s.verdict
	if w.superseding && !txs[0].isInLine(w.ticket) {
		v.Obstacle, v.Outrun = rules.Obstacle{Reason: rules.Busy}, true
		return s, nil
	}
	if w.request.Supersede {
		s.superseded = w.supersede(txs, s.verdicts)
	}
	switch {
	case v.Allowed(), w.request.Join && v.CanBeJoined():
	case len(s.superseded) > 0:
		s.waiting = w.request.MaxWait == 0 || w.timeLeft() > 0
	case w.superseding && w.request.MaxWait == 0:
		// The runs have gone, and something else is in the way.
	default:
		s.waiting = v.NotBefore.Sub(v.Now) < w.timeLeft()
	}
	if s.waiting {
		w.keepPlace(txs, &s)
	}
	return s, nil
}

// keepPlace sees that the caller is in every line, and tells the others there what holds it back.
func (w *waiter) keepPlace(txs []*transaction, s *step) {
	ticket := w.ticket
	if w.places == nil || slices.ContainsFunc(txs, func(tx *transaction) bool { return !tx.isInLine(ticket) }) {
		w.dropTicket(txs)
		waiter := w.describe(txs[0].now)
		for _, tx := range txs {
			tx.joinLine(waiter)
		}
		ticket, s.newTicket = waiter.Ticket, waiter.Ticket
	}
	isHeldBack := slices.ContainsFunc(s.verdicts, Verdict.isHeldBack)
	for i, tx := range txs {
		v := s.verdicts[i]
		s.aside = append(s.aside, isHeldBack && !v.isHeldBack())
		changed := tx.standAside(ticket, s.aside[i])
		if v.Ahead == 0 && v.Timed && v.NotBefore.Sub(tx.now) > worthNoting {
			changed = tx.Held == nil || tx.Held.Ticket != ticket
			tx.Held = &rules.Held{Ticket: ticket, Until: v.NotBefore}
		} else if tx.Held != nil && tx.Held.Ticket == ticket {
			tx.Held = nil
		}
		if len(s.superseded) > 0 {
			tx.Successor = ticket
		}
		if changed && s.newTicket == "" {
			if next := tx.behind(ticket); next.Ticket != "" {
				s.toWake = append(s.toWake, keyWaiter{tx.Key, next.Ticket})
			}
		}
	}
}

func (w *waiter) describe(now time.Time) Waiter {
	waiter := Waiter{Ticket: state.NewRunID(), Guard: pid.Self(), Job: w.request.Holder.Job, OtherKeys: len(w.request.AndKeys) > 0}
	waiter.Host, _ = os.Hostname()
	if w.request.MaxWait > 0 && w.request.MaxWait <= timespec.MaxDuration {
		waiter.Until = now.Add(w.timeLeft())
	}
	return waiter
}

// dropTicket takes the caller out of the records' lines.
func (w *waiter) dropTicket(txs []*transaction) {
	for _, tx := range txs {
		if tx.isInLine(w.ticket) {
			tx.release(w.ticket)
		}
	}
}

// leaveLine ends the ticket's presences. The next caller to pass it drops it from the record.
func (w *waiter) leaveLine() {
	for _, place := range w.places {
		place.Close()
	}
	w.ticket, w.places, w.wakeups = "", nil, nil
}

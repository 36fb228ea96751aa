package keys

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
)

// action is what a waiter does after a step.
type action int

const (
	// tryAgain takes another step at once.
	tryAgain action = iota
	// stopOrphans ends the runs that have outlived their guard and their deadline, and then tries again.
	stopOrphans
	// awaitKeeper gives a keeper a moment to record its script's end, and then tries again.
	awaitKeeper
	// stayInLine sleeps until something may have changed.
	stayInLine
	// finish ends the wait, with the caller allowed or refused.
	finish
)

// step is what one transaction found, and what it leaves for the caller to do.
type step struct {
	action action
	// verdicts has one for each key, and verdict is that of the key most in the way.
	verdicts []Verdict
	verdict  Verdict
	// holders has one for each key if the caller was admitted, and slot is then the result.
	holders []rules.Holder
	slot    *Slot
	// isRenewal is set if those holders were there before; see hold.go.
	isRenewal bool
	// orphans have outlived their guard and their deadline, and superseded are in the caller's way.
	orphans, superseded []keyHolder

	// newTicket is set if the caller has just joined the lines, and yieldings say how it stands in each.
	newTicket string
	yieldings []yielding
	// toWake are waiters who must learn that the caller has begun or ceased to let them pass.
	toWake []keyWaiter
}

type keyWaiter struct{ key, ticket string }

// try takes one step: a transaction on all the caller's keys, and what follows from it outside the store.
func (w *waiter) try(ctx context.Context) (s step, err error) {
	ctx, cancel := w.bounded(ctx)
	defer cancel()
	presences, err := w.keys.update(ctx, w.request.refsToJudge(), func(txs []*transaction) (err error) {
		if s, err = w.decide(txs); s.holders != nil && !s.isRenewal {
			txs[0].change.Undo = func() {
				// The caller reports the fault, which the release will meet too.
				quiet := w.keys
				quiet.Warn = func(error) {}
				quiet.newSlot(w.request, s.verdict, s.holders, nil, w.locks).giveBack(ctx)
			}
		}
		return err
	})
	if err != nil || s.holders == nil {
		w.locks.release()
	}
	if errors.Is(err, errOlderGuard) {
		// The caller cannot join the line, so it asks until the older guard has gone.
		if w.willWait(s) && !s.verdict.Nested && Sleep(ctx, min(outagePause, w.timeLeft())) {
			s.action = tryAgain
		}
		return s, nil
	} else if err != nil {
		return step{}, err
	}
	if s.action == stayInLine {
		w.superseding = len(s.superseded) > 0 || w.superseding && s.verdict.Reason == rules.Busy
	}
	if s.isRenewal {
		s.slot = w.keys.newSlot(w.request, s.verdict, s.holders, nil, w.locks)
		s.slot.isRenewal = true
		return s, nil
	} else if s.holders != nil {
		s.slot = w.keys.newSlot(w.request, s.verdict, s.holders, presences, w.locks)
		return w.confirm(ctx, s)
	}
	if s.newTicket != "" {
		w.leaveLine()
		w.ticket, w.places = s.newTicket, presences
	}
	for _, other := range s.toWake {
		_ = w.keys.Store.Wake(ctx, keyRef(other.key), other.ticket)
	}
	return s, nil
}

// confirm gives a new slot back if all keys were paused during the transaction, as that pause is in a record
// of its own. Whoever paused them looks for holders next, so one of the two is sure to see the other.
func (w *waiter) confirm(ctx context.Context, s step) (step, error) {
	paused, err := w.keys.allPaused(ctx)
	if err == nil && w.request.passes(paused) {
		return s, nil
	}
	s.slot.giveBack(ctx)
	w.superseding = false
	return step{action: tryAgain}, err
}

// giveBack releases an unused slot, even if the caller's time is up.
func (s *Slot) giveBack(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeGrace)
	defer cancel()
	s.Release(ctx)
}

// decide is the transaction. The store may call it more than once, so it leaves the waiter as it is.
func (w *waiter) decide(txs []*transaction) (step, error) {
	if v, refused := w.refusalByOlderGuard(txs); refused {
		return step{action: finish, verdict: v}, errOlderGuard
	}
	if holders, err := renew(txs, w.request); holders != nil || err != nil {
		w.dropTicket(txs)
		return step{action: finish, holders: holders, isRenewal: true}, err
	}
	if orphans := w.markOrphans(txs); len(orphans) > 0 {
		return step{action: stopOrphans, orphans: orphans}, nil
	}
	if w.request.MaxWait == 0 && isKeeperBehind(txs, w.began) {
		return step{action: awaitKeeper}, nil
	}
	verdicts, err := judge(txs, w.request, w.ticket, w.locks.try)
	if err != nil {
		return step{}, err
	}
	s := step{action: finish, verdicts: verdicts, verdict: mostInTheWay(verdicts)}
	if s.verdict.IsOtherCommand {
		w.dropTicket(txs)
		return s, nil
	}
	if w.superseding && !txs[0].isInLine(w.ticket) {
		s.verdict.Obstacle, s.verdict.Outrun = rules.Obstacle{Reason: rules.Busy}, true
	} else if w.request.Supersede && s.verdict.Skipped == "" {
		s.superseded = w.supersede(txs, verdicts)
		s.verdict = mostInTheWay(verdicts)
	}
	s.verdict.OwesAlert = txs[0].DecideAlert(w.request.AlertAfter)
	switch {
	case w.willWait(s):
		s.action = stayInLine
		w.keepPlace(txs, &s)
	case w.takesNoSlot:
		// The run that takes this place must not be passed on its way there.
		for _, tx := range txs {
			tx.Aside = mark(tx.Aside, w.ticket, false)
		}
	case s.verdict.Allowed():
		s.holders = admit(txs, w.request)
		s.verdict.Allowances = txs[0].judgeRetry(w.request, w.request.Claim).Allowances
		w.dropTicket(txs)
	case w.request.WillAskAgain && s.verdict.Skipped == "":
		// The place belongs to the process that will ask.
	case s.verdict.CanBeJoined():
		w.dropTicket(txs)
	default:
		refuse(txs, s.verdict, w.request.Holder.Job)
		w.dropTicket(txs)
	}
	return s, nil
}

func (w *waiter) willWait(s step) bool {
	switch v := s.verdict; {
	case v.Allowed(), v.Outrun, v.CanBeJoined(), v.Skipped != "", v.IsFinal():
		return false
	case len(s.superseded) > 0:
		return w.request.MaxWait == 0 || w.timeLeft() > 0
	case w.superseding && w.request.MaxWait == 0:
		// The runs have gone, and something else is in the way.
		return false
	default:
		return v.CouldChangeWithin(w.timeLeft())
	}
}

// keepPlace sees that the caller is in every line, and tells the others there what holds it back.
func (w *waiter) keepPlace(txs []*transaction, s *step) {
	ticket := w.ticket
	// A caller that has lost one place gives up all, so that any two stand in the same order everywhere.
	if w.places == nil || slices.ContainsFunc(txs, func(tx *transaction) bool { return !tx.isInLine(ticket) || !tx.isAlive(ticket) }) {
		w.dropTicket(txs)
		waiter := w.describe(txs[0].now)
		for _, tx := range txs {
			tx.joinLine(waiter)
		}
		ticket, s.newTicket = waiter.Ticket, waiter.Ticket
	}
	s.yieldings = chooseYieldings(s.verdicts, w.last.yieldings)
	for i, tx := range txs {
		if len(s.superseded) > 0 {
			tx.Successor = ticket
		}
		if !tx.showYielding(ticket, s.yieldings[i], s.verdicts, i) || s.newTicket != "" {
			continue
		}
		if next := tx.behind(ticket); next.Ticket != "" {
			s.toWake = append(s.toWake, keyWaiter{tx.Key, next.Ticket})
		}
	}
}

func (w *waiter) describe(now time.Time) Waiter {
	waiter := Waiter{Ticket: state.NewRunID(), Guard: pid.Self(), Job: w.request.Holder.Job, User: os.Getuid()}
	waiter.Host, _ = os.Hostname()
	if w.hasDeadline() {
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

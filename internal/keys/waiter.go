package keys

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"guard/internal/state"
	"guard/internal/timespec"
)

// ErrNested is a call that would wait for the very run that it is part of.
var ErrNested = errors.New("this call is nested inside a run of its own key, so waiting would deadlock: give it another key")

var errWaitOver = errors.New("--wait ran out before the store could answer")

const (
	// storeGrace is how long the store has to answer a caller whose time is up.
	storeGrace = 750 * time.Millisecond
	// serverGrace is the part of it that a server has for a decision. The rest is for giving up.
	serverGrace = 250 * time.Millisecond
	// leastServerWait lets even a caller with a short wait tell, on its first try, a server that is down from one that is slow.
	leastServerWait = 1500 * time.Millisecond
	// outagePause is the time between tries while the store is unavailable.
	outagePause = 500 * time.Millisecond
)

// waiter is one caller's way through the lines of its keys. It takes a step (step.go),
// sleeps until something may have changed (await.go), and takes another.
type waiter struct {
	keys    Keys
	request Request
	began   time.Time
	locks   lockFiles
	// takesNoSlot is set if the caller only keeps a place for another process; see HoldPlace.
	takesNoSlot bool

	// ticket is the caller's id in the lines, and places its presence in each.
	ticket string
	places []state.Presence
	// wakeups has the channel of each place that listens.
	wakeups map[int]<-chan struct{}
	// last is the latest step that left the caller waiting, or zero.
	last step
	// inOutage is set from a failure of the store until its next answer.
	inOutage bool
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

func (w *waiter) hasWaited() bool { return w.last.action == stayInLine }

func (w *waiter) hasDeadline() bool {
	return w.request.MaxWait > 0 && w.request.MaxWait <= timespec.MaxDuration
}

func (w *waiter) timeLeft() time.Duration {
	if w.superseding && w.request.MaxWait == 0 {
		return state.Forever
	}
	return w.request.MaxWait - time.Since(w.began)
}

// wait takes steps until the caller is allowed, or will wait no longer. It returns the last one.
func (w *waiter) wait(ctx context.Context) (step, error) {
	for {
		s, err := w.try(ctx)
		if errors.Is(err, state.ErrUnconfirmed) {
			// Another step could find the caller's own change in its way.
			w.abandonPlaces(err)
			return w.last, err
		}
		if errors.Is(err, errWaitOver) && w.keys.Store.Traits().Remote {
			s, err = w.giveUp(ctx)
		}
		switch {
		case w.canWaitOut(err):
			w.waitOut(ctx, err)
		case err != nil:
			w.abandonPlaces(err)
			return w.last, w.finalError(err)
		case s.action == finish:
			return s, nil
		case s.action == stopOrphans:
			w.stopOrphans(ctx, s.orphans)
		case s.action == awaitKeeper:
			Sleep(ctx, keeperPause)
		case s.action == stayInLine:
			w.last, w.inOutage = s, false
			if err := w.announce(s); err != nil {
				return s, err
			}
			w.awaitChange(ctx, s)
		}
		if err := context.Cause(ctx); err != nil {
			return w.last, err
		}
	}
}

// canWaitOut reports whether a fault of the store is one more thing to wait for. It is for a caller
// in line, which would otherwise fall back past the very rule that it waits for, and for one kept out by a lock.
func (w *waiter) canWaitOut(err error) bool {
	return errors.Is(err, state.ErrUnavailable) && (w.hasWaited() || isHeld(err)) && w.timeLeft() > 0
}

func (w *waiter) waitOut(ctx context.Context, fault error) {
	if !w.inOutage {
		w.keys.Warn(fmt.Errorf("%w; still waiting for key %q", fault, w.request.Key))
	}
	w.inOutage = true
	Sleep(ctx, min(outagePause, w.timeLeft()))
}

// finalError is what a fault of the store means to a caller that waits no longer. With nil, its last refusal stands.
func (w *waiter) finalError(err error) error {
	switch {
	case !w.hasWaited():
		return err
	case errors.Is(err, state.ErrUnavailable):
		// The fault is not wrapped, so that no fallback follows.
		return fmt.Errorf("%w: %s", errWaitOver, err.Error())
	case errors.Is(err, errWaitOver) && !w.inOutage && !isHeld(err):
		return nil
	}
	return err
}

func isHeld(err error) bool {
	_, held := errors.AsType[*state.HeldError](err)
	return held
}

// bounded ends a call to the store soon after the caller's own deadline.
func (w *waiter) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	if !w.hasDeadline() {
		return ctx, func() {}
	}
	// A caller that was itself stopped past its deadline still gets one more transaction, to record its refusal.
	left := max(w.timeLeft(), 0)
	switch {
	case !w.keys.Store.Traits().Remote:
		left += storeGrace
	case w.hasWaited():
		left += serverGrace
	default:
		left = max(left, leastServerWait) + serverGrace
	}
	return context.WithTimeoutCause(ctx, left, errWaitOver)
}

// announce tells the caller why it waits, and fails if the wait could never end.
func (w *waiter) announce(s step) error {
	for _, v := range s.verdicts {
		if v.Nested && !w.superseding && (len(v.Blockers) > 0 || v.LockFile != "") {
			return fmt.Errorf("key %q: %w", v.Record.Key, ErrNested)
		}
	}
	if path := s.verdict.LockFile; path != "" && inheritsFlock(path) {
		w.keys.Warn(fmt.Errorf("this call was started by the holder of %s; if that waits for it, neither can go on", path))
	}
	if w.request.OnWait != nil {
		w.request.OnWait(s.verdict)
	}
	return nil
}

// leaveLine ends the ticket's presences. The next caller to pass it drops it from the record.
func (w *waiter) leaveLine() {
	closeAll(w.places)
	w.ticket, w.places, w.wakeups = "", nil, nil
}

// abandonPlaces does not wait again for a server that has just failed to answer. The leases run out by themselves.
func (w *waiter) abandonPlaces(fault error) {
	if w.keys.Store.Traits().Remote && (errors.Is(fault, errWaitOver) || errors.Is(fault, state.ErrUnavailable)) {
		go closeAll(w.places)
		w.places = nil
	}
}

// closeAll closes presences side by side, so that a silent server costs one timeout, and not one for each key.
func closeAll(presences []state.Presence) {
	if len(presences) == 0 {
		return
	}
	var others sync.WaitGroup
	for _, presence := range presences[1:] {
		others.Go(presence.Close)
	}
	presences[0].Close()
	others.Wait()
}

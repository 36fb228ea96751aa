package keys

import (
	"context"
	"errors"
	"fmt"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

// ErrNested is a call that would wait for the very run that it is part of.
var ErrNested = errors.New("this call is nested inside a run of its own key, so waiting would deadlock: give it another key")

// wakeupWorthwhile is the shortest sleep that a reset or a resume should cut short.
const wakeupWorthwhile = time.Second

// waiter is one caller's way through a key's line.
type waiter struct {
	keys    Keys
	request Request
	lock    *lockFile
	began   time.Time

	// ticket is the caller's id in the line, and place its presence there.
	ticket  string
	place   state.Presence
	wakeups <-chan struct{}
}

func (k Keys) newWaiter(request Request) *waiter {
	return &waiter{keys: k, request: request, lock: &lockFile{path: request.LockFile}, began: time.Now(), ticket: request.Ticket}
}

func (w *waiter) timeLeft() time.Duration { return w.request.MaxWait - time.Since(w.began) }

// wait tries until the caller is allowed, or will wait no longer. The transaction that finds so
// calls conclude, and the presence is that of the run which conclude enters, if any.
func (w *waiter) wait(ctx context.Context, awaitLock func(context.Context), conclude func(*transaction, *Verdict)) (Verdict, state.Presence, error) {
	for {
		v, presence, waiting, err := w.try(ctx, conclude)
		switch {
		case err != nil || !waiting:
			return v, presence, err
		case v.Nested && (len(v.Blockers) > 0 || v.LockFile != ""):
			return v, nil, fmt.Errorf("key %q: %w", w.request.Key, ErrNested)
		case v.LockFile != "" && inheritsFlock(v.LockFile):
			w.keys.Warn(fmt.Errorf("this call was started by the holder of %s; if that waits for it, neither can go on", v.LockFile))
		}
		if w.request.OnWait != nil {
			w.request.OnWait(v)
		}
		w.awaitChange(ctx, v, awaitLock)
		if err := context.Cause(ctx); err != nil {
			return v, nil, err
		}
	}
}

// try is the one atomic step: the caller stays in line, joins it, or is done with it.
func (w *waiter) try(ctx context.Context, conclude func(*transaction, *Verdict)) (v Verdict, presence state.Presence, waiting bool, err error) {
	var newTicket string
	presence, err = w.keys.update(ctx, w.request.Key, func(tx *transaction) (err error) {
		if v, err = tx.judge(w.request, w.ticket, w.lock.try); err != nil {
			return err
		}
		waiting, newTicket = !v.Allowed() && v.NotBefore.Sub(tx.now) < w.timeLeft(), ""
		if !waiting {
			conclude(tx, &v)
		} else if !tx.isInLine(w.ticket) {
			newTicket = tx.joinLine(Waiter{Job: w.request.Holder.Job})
		}
		return nil
	})
	if !v.Allowed() {
		w.lock.release()
	}
	if err == nil && newTicket != "" {
		w.leaveLine()
		w.ticket, w.place = newTicket, presence
	}
	return v, presence, waiting, err
}

// awaitChange blocks until the verdict may have changed.
func (w *waiter) awaitChange(ctx context.Context, v Verdict, awaitLock func(context.Context)) {
	ctx, changed := context.WithTimeout(ctx, w.timeLeft())
	defer changed()
	watch := func(run state.Run) {
		w.keys.Store.Watch(ctx, keyRef(w.request.Key), run)
		changed()
	}
	wakeAt := func(at time.Time) {
		if !at.IsZero() && Sleep(ctx, at.Sub(v.Now)-time.Since(v.judgedAt)) {
			changed()
		}
	}
	switch {
	case v.justAhead != "":
		go watch(state.Run{ID: v.justAhead})
	case v.LockFile != "":
		awaitLock(ctx)
		return
	case v.Reason == rules.Busy:
		for _, holder := range v.Blockers {
			go watch(runOf(holder))
		}
		go wakeAt(v.LapsesAt)
	case w.wakeups == nil && (v.RetryAt.IsZero() || v.RetryAt.Sub(v.Now) > wakeupWorthwhile):
		// The caller tries once more, as a wakeup before now went unheard.
		w.listen(ctx)
		return
	default:
		go wakeAt(v.RetryAt)
	}
	select {
	case <-ctx.Done():
	case <-w.wakeups:
	case <-w.place.Lost():
		w.leaveLine()
	}
}

func (w *waiter) listen(ctx context.Context) {
	var err error
	if w.wakeups, err = w.place.Wakeups(ctx); err != nil && ctx.Err() == nil {
		w.wakeups = make(chan struct{})
		w.keys.Warn(fmt.Errorf("a reset or resume will not wake this call: %w", err))
	}
}

// leaveLine gives up the ticket. The next caller to pass it drops it from the record.
func (w *waiter) leaveLine() {
	if w.place != nil {
		w.place.Close()
	}
	w.ticket, w.place, w.wakeups = "", nil, nil
}

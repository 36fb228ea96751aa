package keys

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

// wakeupWorthwhile is the shortest sleep that a reset or a resume should cut short.
const wakeupWorthwhile = time.Second

// recheckEvery is how often a waiter looks for what sends no word: a process that was stopped, or a guard that was killed.
const recheckEvery = time.Second

// recheckSpread makes a waiter far back in a line judge again less often, so that a crowd costs little more than a few.
const recheckSpread = 100 * time.Millisecond

// awaitChange blocks until the verdict may have changed.
func (w *waiter) awaitChange(parent context.Context, s step) {
	ctx, changed := context.WithTimeout(parent, w.timeLeft())
	defer changed()
	if w.startListening(ctx, s) {
		// The caller tries once more, as a wakeup before now went unheard.
		return
	}
	// Each event blocks until something has happened, or ctx has ended.
	on := func(event func()) {
		go func() {
			event()
			changed()
		}()
	}
	// These must have ended before the next step, or they could swallow its news.
	var listeners sync.WaitGroup
	var placeLost atomic.Bool
	for i, v := range s.verdicts {
		listeners.Go(func() {
			defer changed()
			select {
			case <-ctx.Done():
			case <-w.wakeups[i]:
			case <-w.places[i].Lost():
				placeLost.Store(true)
			}
		})
		if wakeups, hasTried := w.wakeups[i]; hasTried && wakeups == nil {
			// The caller cannot listen, as on a full disk, so it looks for a reset or a resume by itself.
			on(func() { Sleep(ctx, recheckEvery) })
		}
		if !v.Allowed() && !s.yieldings[i].aside && v.LockFile == "" {
			w.watchObstacle(ctx, v, on)
		}
	}
	if len(s.superseded) > 0 {
		on(func() { w.remind(ctx, s.superseded) })
	}
	if s.verdict.LockFile != "" {
		w.awaitLock(ctx, s.verdict.LockFile)
		changed()
	}
	listeners.Wait()
	if placeLost.Load() {
		w.leaveLine()
	}
}

func (w *waiter) awaitLock(ctx context.Context, path string) {
	if w.takesNoSlot {
		w.locks.poll(ctx)
	} else {
		w.locks.await(ctx, path)
	}
}

// watchObstacle starts a wait for each event that could clear one key's obstacle.
func (w *waiter) watchObstacle(ctx context.Context, v Verdict, on func(event func())) {
	wakeAt := func(at time.Time, margin time.Duration) {
		if !at.IsZero() {
			on(func() { Sleep(ctx, max(at.Sub(v.Now), 0)+margin-time.Since(v.judgedAt)) })
		}
	}
	switch {
	case v.justAhead.Ticket != "":
		on(func() { w.keys.Store.Watch(ctx, keyRef(v.Record.Key), state.Occupant{ID: v.justAhead.Ticket}) })
		on(func() {
			for Sleep(ctx, recheckEvery) && !v.justAhead.isGone(v.StoreTime(time.Now())) {
			}
		})
		if w.caresForTheHead(v) {
			// The head of the line sends word only to the waiter behind it.
			wakeAt(v.Now, recheckEvery+time.Duration(v.Ahead)*recheckSpread)
		}
	case v.Reason == rules.Busy:
		wakeAt(v.LapsesAt, 0)
		if v.Timed && len(w.request.AndKeys) > 0 {
			// From then on it lacks only slots, and stands aside no longer.
			wakeAt(v.NotBefore, 0)
		}
		for _, holder := range v.Blockers {
			on(func() { w.keys.watch(ctx, v.Record.Key, holder) })
			if w.keys.mayOutliveTimeout(holder) {
				wakeAt(holder.Deadline, recheckEvery)
			}
		}
	default:
		wakeAt(v.RetryAt, 0)
	}
}

// caresForTheHead reports whether the caller may have to stand aside, or to pass the line, before the waiter ahead has left.
func (w *waiter) caresForTheHead(v Verdict) bool {
	return len(v.Record.MultiKey) > 0 || w.request.Force
}

// wakeupCouldMatter is false for most waiters, which need not pay for listening.
func (w *waiter) wakeupCouldMatter(v Verdict) bool {
	if v.justAhead.Ticket != "" {
		return w.caresForTheHead(v)
	}
	sleepsLong := v.Reason != rules.Busy && !v.Allowed() && (v.RetryAt.IsZero() || v.RetryAt.Sub(v.Now) > wakeupWorthwhile)
	// A pause of any of its keys makes a waiter stand aside on the others.
	return sleepsLong || len(w.request.AndKeys) > 0
}

// startListening listens for wakeups on each key where one could matter, and reports whether any of those is new.
func (w *waiter) startListening(ctx context.Context, s step) (started bool) {
	for i, v := range s.verdicts {
		if _, listening := w.wakeups[i]; listening || !w.wakeupCouldMatter(v) {
			continue
		}
		wakeups, err := w.places[i].Wakeups(ctx)
		if err != nil && (ctx.Err() != nil || errors.Is(err, state.ErrUnavailable)) {
			// The next try meets the same fault.
			Sleep(ctx, outagePause)
			return true
		}
		if w.wakeups == nil {
			w.wakeups = map[int]<-chan struct{}{}
		}
		w.wakeups[i], started = wakeups, true
	}
	return started
}

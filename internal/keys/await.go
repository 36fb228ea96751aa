package keys

import (
	"context"
	"errors"
	"fmt"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

// wakeupWorthwhile is the shortest sleep that a reset or a resume should cut short.
const wakeupWorthwhile = time.Second

// recheckEvery is how often a waiter looks for what sends no word: a process that was stopped, or a guard that was killed.
const recheckEvery = time.Second

var errPlaceLost = errors.New("the place in line was lost")

// awaitChange blocks until the verdict may have changed.
func (w *waiter) awaitChange(parent context.Context, s step) {
	ctx, changed := context.WithCancelCause(parent)
	defer changed(nil)
	ctx, cancel := context.WithTimeout(ctx, w.timeLeft())
	defer cancel()
	// Each of these blocks until something has happened, or ctx has ended.
	on := func(event func()) {
		go func() {
			event()
			changed(nil)
		}()
	}
	for i, v := range s.verdicts {
		if w.listen(ctx, i, v) {
			// The caller tries once more, as a wakeup before now went unheard.
			return
		}
		wakeups, lost := w.wakeups[i], w.places[i].Lost()
		on(func() {
			select {
			case <-ctx.Done():
			case <-wakeups:
			case <-lost:
				changed(errPlaceLost)
			}
		})
		if !v.Allowed() && !s.aside[i] && v.LockFile == "" {
			w.watchObstacle(ctx, v, on)
		}
	}
	if len(s.superseded) > 0 {
		on(func() { w.remind(ctx, s.superseded) })
	}
	if s.verdict.LockFile != "" {
		w.awaitLock(ctx, s.verdict.LockFile)
	} else {
		<-ctx.Done()
	}
	if errors.Is(context.Cause(ctx), errPlaceLost) {
		w.leaveLine()
	}
}

// watchObstacle starts a wait for each event that could clear one key's obstacle.
func (w *waiter) watchObstacle(ctx context.Context, v Verdict, on func(event func())) {
	watch := func(run state.Run) { on(func() { w.keys.Store.Watch(ctx, keyRef(v.Record.Key), run) }) }
	wakeAt := func(at time.Time, margin time.Duration) {
		if !at.IsZero() {
			on(func() { Sleep(ctx, max(at.Sub(v.Now), 0)+margin-time.Since(v.judgedAt)) })
		}
	}
	switch {
	case v.justAhead.Ticket != "":
		watch(state.Run{ID: v.justAhead.Ticket})
		on(func() {
			for Sleep(ctx, recheckEvery) && !v.justAhead.isGone(v.StoreTime(time.Now())) {
			}
		})
	case v.Reason == rules.Busy:
		wakeAt(v.LapsesAt, 0)
		for _, holder := range v.Blockers {
			watch(runOf(holder))
			if !w.keys.Store.SpansHosts() {
				wakeAt(holder.Deadline, recheckEvery)
			}
		}
	default:
		wakeAt(v.RetryAt, 0)
	}
}

// listen starts to hear wakeups on a key, if one could matter, and reports whether it has just started.
// Most waiters never need to, and listening has a cost.
func (w *waiter) listen(ctx context.Context, key int, v Verdict) bool {
	sleepsLong := v.Reason != rules.Busy && !v.Allowed() && (v.RetryAt.IsZero() || v.RetryAt.Sub(v.Now) > wakeupWorthwhile)
	isBehind := v.justAhead.Ticket != ""
	couldMatter := !isBehind && sleepsLong || isBehind && (v.justAhead.OtherKeys || len(w.request.AndKeys) > 0 || w.request.Force)
	if _, listening := w.wakeups[key]; listening || !couldMatter {
		return false
	}
	wakeups, err := w.places[key].Wakeups(ctx)
	if err != nil && ctx.Err() == nil && !errors.Is(err, state.ErrUnavailable) {
		w.keys.Warn(fmt.Errorf("a reset or resume will not wake this call: %w", err))
	} else if err != nil {
		// The next try meets the same fault.
		Sleep(ctx, outagePause)
		return true
	}
	if w.wakeups == nil {
		w.wakeups = map[int]<-chan struct{}{}
	}
	w.wakeups[key] = wakeups
	return true
}

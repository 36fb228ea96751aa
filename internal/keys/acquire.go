package keys

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
)

// ErrNested is a call that would wait for the very run that it is part of.
var ErrNested = errors.New("this call is nested inside a run of its own key, so waiting would deadlock: give it another key")

// gate is one caller's way through a key's rules and its line.
type gate struct {
	keys Keys
	spec Spec
	lock lockFile
	// enclosing are the ids of the runs that the caller is part of.
	enclosing []string
	ancestors func() []int

	// holder is who enters when allowed. Without one, the caller stays at the head of the line.
	holder *rules.Holder
	slot   state.Presence
	// unlogged keeps a refusal out of the history, for a caller who will ask again.
	unlogged bool
	// onWait is told of each new reason to wait.
	onWait func(Verdict)

	// ticket is the caller's id in the line, and place its presence there.
	ticket string
	place  state.Presence
	bell   <-chan struct{}
}

func newGate(keys Keys, spec Spec, enclosing []string) *gate {
	return &gate{
		keys: keys, spec: spec, lock: lockFile{path: string(spec.LockFile)},
		enclosing: enclosing, ancestors: sync.OnceValue(ancestors), onWait: func(Verdict) {},
	}
}

// judge applies all the rules. It takes the lock file if the rest allow the call.
func (g *gate) judge(tx *transaction) (Verdict, error) {
	tx.Adopt(g.spec.Policy)
	tx.LockFile = g.spec.LockFile
	nested := g.isInside(tx.Holders)
	// The line may be waiting for the enclosing run, so a nested call does not stand behind it.
	v := tx.judge(g.ticket, nested)
	v.Nested = nested
	if !v.Allowed() {
		g.lock.release()
		return v, nil
	}
	free, err := g.lock.try()
	if !free {
		v.Reason, v.LockFile = rules.Busy, g.lock.path
	}
	return v, err
}

// pass asks until the call is allowed, or patience runs out, or ctx ends.
func (g *gate) pass(ctx context.Context, patience time.Duration) (Verdict, error) {
	began := time.Now()
	if patience > 0 {
		// In a crowd, what is slow only the first time must not be done under the record's lock.
		g.ancestors()
		WarmCodec()
	}
	for {
		left := patience - time.Since(began)
		v, waiting, err := g.ask(left)
		if err != nil || !waiting {
			return v, err
		}
		if v.Nested && (len(v.Blockers) > 0 || v.LockFile != "") {
			return v, fmt.Errorf("key %q: %w", g.spec.Key, ErrNested)
		}
		if v.LockFile != "" && inheritsFlock(v.LockFile) {
			g.keys.Warn(fmt.Errorf("this call was started by the holder of %s; if that waits for it, neither can go on", v.LockFile))
		}
		g.onWait(v)
		g.await(ctx, v, patience-time.Since(began))
		if err := context.Cause(ctx); err != nil {
			return v, err
		}
	}
}

// isInside also looks up the process tree, since sudo and env -i drop the mark of the enclosing run.
func (g *gate) isInside(holders []rules.Holder) bool {
	return slices.ContainsFunc(holders, func(h rules.Holder) bool {
		return slices.Contains(g.enclosing, h.ID) || slices.Contains(g.ancestors(), h.Guard.PID) && h.Guard.Liveness() == pid.Alive
	})
}

// ancestors lists the pids above this process.
func ancestors() (pids []int) {
	for next := os.Getppid(); next > 0; {
		pids = append(pids, next)
		process, err := pid.Lookup(next)
		if err != nil {
			break
		}
		next = process.Parent
	}
	return pids
}

// ask is the one atomic step: the caller enters, stays in line, or is refused.
func (g *gate) ask(patience time.Duration) (v Verdict, waiting bool, err error) {
	var newTicket string
	presence, err := g.keys.update(g.spec.Key, func(tx *transaction) (err error) {
		if v, err = g.judge(l); err != nil {
			return err
		}
		waiting, newTicket = !v.Allowed() && v.NotBefore.Sub(tx.now) < patience, ""
		inLine := slices.Contains(tx.Waiters, g.ticket)
		switch {
		case waiting && !inLine:
			newTicket = state.NewRunID()
			tx.Waiters = append(tx.Waiters, newTicket)
			tx.change.Enter = &state.Run{ID: newTicket}
		case waiting, v.Allowed() && g.holder == nil:
		default:
			g.decide(l, v, inLine)
		}
		return nil
	})
	switch {
	case err != nil:
		g.lock.release()
	case newTicket != "":
		g.leaveLine()
		g.ticket, g.place = newTicket, presence
	default:
		g.slot = presence
	}
	return v, waiting, err
}

func (g *gate) decide(l *transaction, v Verdict, inLine bool) {
	switch {
	case v.Allowed():
		tx.Admit(g.spec.Policy, *g.holder, tx.now)
		tx.change.Enter = new(runOf(*g.holder))
	case g.unlogged:
		return
	default:
		tx.refuse(v)
	}
	if inLine {
		tx.release(g.ticket)
	}
}

// bellWorthwhile is the shortest sleep that a reset or a resume should cut short.
const bellWorthwhile = time.Second

// await blocks until the verdict may have changed. A waiter watches only the one ahead of it,
// so the end of a run wakes one process, however long the line is.
func (g *gate) await(ctx context.Context, v Verdict, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	watch := func(run state.Run) {
		g.keys.Store.Watch(ctx, keyRef(g.spec.Key), run)
		cancel()
	}
	wakeAt := func(at time.Time) {
		if !at.IsZero() && Sleep(ctx, at.Sub(v.Now)-time.Since(v.judgedAt)) {
			cancel()
		}
	}
	switch {
	case v.next != "":
		go watch(state.Run{ID: v.next})
	case v.LockFile != "":
		g.lock.await(ctx)
		return
	case v.Reason == rules.Busy:
		for _, holder := range v.Blockers {
			go watch(runOf(holder))
		}
		go wakeAt(v.LapsesAt)
	case g.bell == nil && (v.RetryAt.IsZero() || v.RetryAt.Sub(v.Now) > bellWorthwhile):
		// The caller asks once more, as a ring before now went unheard.
		g.listen()
		return
	default:
		go wakeAt(v.RetryAt)
	}
	select {
	case <-ctx.Done():
	case <-g.bell:
	case <-g.place.Lost():
		g.leaveLine()
	}
}

func (g *gate) listen() {
	var err error
	if g.bell, err = g.place.Bell(); err != nil {
		g.bell = make(chan struct{})
		g.keys.Warn(fmt.Errorf("a reset or resume will not wake this call: %w", err))
	}
}

// leaveLine gives up the ticket. The next caller to pass it drops it from the record.
func (g *gate) leaveLine() {
	if g.place != nil {
		g.place.Close()
	}
	g.ticket, g.place, g.bell = "", nil, nil
}

func (g *gate) close() {
	g.lock.release()
	g.leaveLine()
	if g.slot != nil {
		g.slot.Close()
	}
}

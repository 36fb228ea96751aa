package keys

import (
	"fmt"
	"slices"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

// Verdict is a decision with the facts behind it.
type Verdict struct {
	rules.Decision
	// Record is the key as the decision saw it, with the policy that was judged.
	Record *rules.Record
	Now    time.Time
	// Ahead counts the waiters that come first.
	Ahead int
	// LockFile is set when that file's holder is what refuses the call.
	LockFile string
	// Nested is set when the caller runs inside one of the key's holders.
	Nested bool

	// next is the ticket of the waiter just ahead.
	next string
	// judgedAt is Now on this process's own clock.
	judgedAt time.Time
}

// judge asks the rules on behalf of a ticket, or of a newcomer.
func (tx *transaction) judge(ticket string, mayPass bool) Verdict {
	v := Verdict{Record: &tx.Record, Now: tx.now, judgedAt: time.Now()}
	standing := rules.First
	if v.next, v.Ahead = tx.ahead(ticket); mayPass {
		v.next = ""
	} else if v.Ahead > 0 {
		standing = rules.Behind
	}
	v.Decision = rules.Judge(tx.Policy, &tx.Record, standing, tx.now)
	return v
}

// RetryAfter is the time until the call is allowed, if that is known.
func (v Verdict) RetryAfter() (time.Duration, bool) {
	wait := v.RetryAt.Sub(v.Now)
	if v.Quota.Per > 0 {
		// Starts are stamped to the next millisecond, which must not show as an extra second.
		wait = min(wait, v.Quota.Per)
	}
	return wait, !v.RetryAt.IsZero()
}

// Allowances is the state of each limit.
func (v Verdict) Allowances() []rules.Allowance { return v.Record.Allowances(v.Record.Policy, v.Now) }

// status judges a newcomer by the rules of the latest call, and counts only waiters that live.
func (tx *transaction) status() (Verdict, error) {
	if tx.damage != nil {
		return Verdict{}, fmt.Errorf("%w; the key's next run sets it aside", tx.damage)
	}
	if !tx.stored() && !tx.Occupied() {
		return Verdict{}, ErrNoKey
	}
	tx.Waiters = slices.DeleteFunc(tx.Waiters, func(id string) bool { return !tx.snapshot.Present(state.Run{ID: id}) })
	v := tx.judge("", false)
	if v.Allowed() && tx.LockFile != "" && isFlocked(string(tx.LockFile)) {
		v.Reason, v.LockFile = rules.Busy, string(tx.LockFile)
	}
	return v, nil
}

// Status tells whether a key would run now. It waits for nothing and changes nothing.
func (k Keys) Status(key string) (Verdict, error) {
	tx, err := k.read(key)
	if err != nil {
		return Verdict{}, err
	}
	return tx.status()
}

// Each gives the status of every key, in no order. A record that cannot be read is only a warning.
func (k Keys) Each(visit func(Verdict) error) error {
	return k.Store.Each(state.Keys, func(snapshot state.Snapshot) error {
		var verdict Verdict
		tx, err := begin(snapshot, "")
		if err == nil {
			verdict, err = tx.status()
		}
		if err != nil {
			k.Warn(err)
			return nil
		}
		return visit(verdict)
	})
}

// Preview judges a call as Run would, and changes nothing. A job has no environ of its own to ask from.
func (k Keys) Preview(spec Spec, environ []string) (Verdict, error) {
	tx, err := k.read(spec.Key)
	if err != nil {
		return Verdict{}, err
	}
	if tx.damage != nil {
		k.Warn(tx.damage)
	}
	g := newGate(k, spec, enclosingRuns(environ))
	if g.lock.probing = true; environ == nil {
		g.ancestors = noAncestors
	}
	defer g.close()
	return g.judge(l)
}

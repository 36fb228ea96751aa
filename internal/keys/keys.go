// Package keys is every transaction on a key: acquiring a slot, standing in line, recording a result,
// status, history and administration. It joins package rules, which decides, to a store, which remembers.
//
// The protocol. A key's record lists its holders and its waiters by id, and each of those keeps a
// presence in the store, which ends when it dies. A transaction reads the record, counts any holder
// whose presence has gone as a failed run, asks rules.Judge, and writes the result in one atomic step:
//
//	allowed                    the caller becomes a holder, and its start is charged
//	refused, willing to wait   it takes a ticket at the end of the line, or keeps the one that it has
//	refused otherwise          the refusal goes into the history, and nothing is spent
//
// A waiter watches only the waiter just ahead of it, so the end of a run wakes one process, however long
// the line is. The first in line watches what refuses it: the holders, a lock file, or the clock. A reset
// or a resume sends a wakeup. Whatever woke a waiter, it then makes the same transaction again.
// A waiter that is stopped, or past its own deadline, keeps its place but is passed by those behind it.
//
// A call on several keys does all that on each of them in one step. It joins all their lines at once, so
// any two callers stand in the same order everywhere, and cannot deadlock. While a timed rule of one key
// holds it back, it stands aside on the others (yielding.go). A call made from inside a run passes a line
// that waits for that run.
//
// To stop a run, another process marks the holder in the record, and sends it a wakeup (stop.go).
package keys

import (
	"context"
	"errors"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

// ErrNoKey is the answer about a key that has no record.
var ErrNoKey = errors.New("no such key")

// Keys is a store, seen as keys with rules.
type Keys struct {
	Store state.Store
	// Warn is told of faults that do not stop the work.
	Warn func(error)
	// StopOrphan, if set, ends the command of a holder whose guard has died, with KILL after the grace.
	StopOrphan func(ctx context.Context, holder rules.Holder, grace time.Duration)
}

func keyRef(key string) state.Ref { return state.Ref{Kind: state.Keys, Name: key} }

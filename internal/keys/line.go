package keys

import (
	"encoding/json"
	"slices"
	"time"

	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
)

// overstay is how long past its own deadline a waiter may take to leave the line, before others pass it.
const overstay = time.Second

// Waiter is what a caller in line keeps with its presence. The record holds only its ticket, and so
// stays small in a crowd.
type Waiter struct {
	Ticket string       `json:"-"`
	Host   string       `json:"host,omitempty"`
	Guard  pid.Identity `json:"guard,omitzero"`
	Job    string       `json:"job,omitempty"`
	User   int          `json:"uid,omitempty"`
	// Until is when it will give up, if ever.
	Until time.Time `json:"until,omitzero"`
	// HeldUntil is when timed rules will let it go, if they are known to hold it back.
	HeldUntil time.Time `json:"-"`
	// heldBy are the runs on its other keys that it waits for, if it is first in line.
	heldBy []rules.Holder
}

// isGone reports whether a waiter is in no state to take its turn.
func (w Waiter) isGone(now time.Time) bool {
	return !w.Until.IsZero() && now.After(w.Until.Add(overstay)) || w.Guard.Stopped()
}

func (tx *transaction) isInLine(ticket string) bool { return slices.Contains(tx.Waiters, ticket) }

func (tx *transaction) isAlive(ticket string) bool {
	return tx.snapshot.Present(state.Occupant{ID: ticket})
}

// joinLine puts a waiter at the end of the line.
func (tx *transaction) joinLine(waiter Waiter) {
	note, _ := json.Marshal(waiter)
	tx.Waiters = append(tx.Waiters, waiter.Ticket)
	tx.change.Enter = &state.Occupant{ID: waiter.Ticket, Note: note}
}

func (tx *transaction) waiter(ticket string) Waiter {
	waiter := Waiter{Ticket: ticket}
	_ = json.Unmarshal(tx.snapshot.Note(ticket), &waiter)
	if tx.Held != nil && tx.Held.Ticket == ticket {
		waiter.heldBy = tx.Held.By
		if tx.Held.Until.After(tx.now) {
			waiter.HeldUntil = tx.Held.Until
		}
	}
	return waiter
}

// nextToGo finds the first of some tickets that is alive and is not being passed. It drops the dead ones on its way,
// and looks no further, so that a step costs the same in any crowd.
func (tx *transaction) nextToGo(tickets []string) (waiter Waiter, skipped int) {
	for _, ticket := range slices.Clone(tickets) {
		if !tx.isAlive(ticket) {
			tx.release(ticket)
		} else if !slices.Contains(tx.Aside, ticket) {
			if waiter := tx.waiter(ticket); !waiter.isGone(tx.now) {
				return waiter, skipped
			}
		}
		skipped++
	}
	return Waiter{}, skipped
}

// ahead finds the waiter that a ticket must let go first, and counts the line up to that one.
// A ticket that is not in line stands at its end.
func (tx *transaction) ahead(ticket string) (justAhead Waiter, count int) {
	before := slices.Clone(tx.Waiters)
	if position := slices.Index(before, ticket); position >= 0 {
		before = before[:position]
	}
	slices.Reverse(before)
	justAhead, skipped := tx.nextToGo(before)
	return justAhead, len(before) - skipped
}

// behind finds the waiter that watches a ticket.
func (tx *transaction) behind(ticket string) Waiter {
	waiter, _ := tx.nextToGo(tx.Waiters[slices.Index(tx.Waiters, ticket)+1:])
	return waiter
}

// dropDeadWaiters makes the line exact, for those who count it.
func (tx *transaction) dropDeadWaiters() {
	for _, ticket := range slices.Clone(tx.Waiters) {
		if !tx.isAlive(ticket) {
			tx.release(ticket)
		}
	}
}

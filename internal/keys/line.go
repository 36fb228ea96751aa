package keys

import (
	"encoding/json"
	"slices"

	"guard/internal/state"
)

// Waiter is what a caller in line keeps with its presence. The record holds only its ticket, and so stays small in a crowd.
type Waiter struct {
	Job string `json:"job,omitempty"`
}

func (tx *transaction) isInLine(ticket string) bool { return slices.Contains(tx.Waiters, ticket) }

func (tx *transaction) isWaiting(ticket string) bool {
	return tx.snapshot.Present(state.Run{ID: ticket})
}

// joinLine puts a waiter at the end of the line, and returns its ticket.
func (tx *transaction) joinLine(waiter Waiter) string {
	ticket := state.NewRunID()
	note, _ := json.Marshal(waiter)
	tx.Waiters = append(tx.Waiters, ticket)
	tx.change.Enter = &state.Run{ID: ticket, Note: note}
	return ticket
}

// waiter is zero for a ticket that has no note, as one taken by an older guard.
func (tx *transaction) waiter(ticket string) (waiter Waiter) {
	_ = json.Unmarshal(tx.snapshot.Note(ticket), &waiter)
	return waiter
}

// closeUp drops the dead waiters just before a ticket, and returns the line ahead of it, whose last is alive.
// It looks no further, so that a turn costs the same in any crowd. A ticket that is not in line stands at its end.
func (tx *transaction) closeUp(ticket string) (ahead []string) {
	position := slices.Index(tx.Waiters, ticket)
	if position < 0 {
		position = len(tx.Waiters)
	}
	for ; position > 0 && !tx.isWaiting(tx.Waiters[position-1]); position-- {
		tx.release(tx.Waiters[position-1])
	}
	return tx.Waiters[:position]
}

// dropDeadWaiters makes the line exact, for those who count it.
func (tx *transaction) dropDeadWaiters() {
	for _, ticket := range slices.Clone(tx.Waiters) {
		if !tx.isWaiting(ticket) {
			tx.release(ticket)
		}
	}
}

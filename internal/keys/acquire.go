package keys

import (
	"context"
	"encoding/json"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

// Acquire waits in line for as long as the request allows. It returns a slot, or else the verdict that refuses one.
func (k Keys) Acquire(ctx context.Context, request Request) (*Slot, Verdict, error) {
	w := k.newWaiter(request)
	defer w.leaveLine()
	s, err := w.wait(ctx)
	if s.slot == nil {
		w.locks.release()
	}
	return s.slot, s.verdict, err
}

// admit makes the caller a holder of each of its keys.
func admit(txs []*transaction, request Request) (holders []rules.Holder) {
	if request.Origin.Command != "" && !txs[0].IsOtherCommand(request.Origin) {
		txs[0].Origin = request.Origin
	}
	for _, tx := range txs {
		request.Holder.Fence = max(request.Holder.Fence, tx.NextFence(tx.now))
	}
	for i, claim := range request.claims() {
		tx, holder := txs[i], request.Holder
		holder.Deadline = deadlineAfter(tx.now, request.Timeout)
		holder.LockInodes = newLockFiles(request.LockFiles).inodes()
		// A run's log goes with its own key.
		holder.Logged = holder.Logged && i == 0
		holder = tx.Admit(claim.Policy, request.asks(claim), holder, tx.now)
		tx.change.Enter = &state.Occupant{ID: holder.ID, Guard: holder.Guard, Command: holder.Command, Note: noteOf(holder)}
		holders = append(holders, holder)
	}
	return holders
}

func deadlineAfter(now time.Time, timeout time.Duration) time.Time {
	if timeout == 0 {
		return time.Time{}
	}
	return now.Add(timeout)
}

func noteOf(holder rules.Holder) []byte {
	note, _ := json.Marshal(holder.Terms)
	return note
}

// Place is a place at the head of a key's line, kept for a run that another process will make.
// The zero Place is no place at all.
type Place struct {
	// Ticket lets that run take the place. It is empty if there was no line.
	Ticket string
	// Refused is set if the request's wait ran out first.
	Refused bool
	waiter  *waiter
}

// HoldPlace stands in line until the request would be allowed, and takes no slot. It blocks no thread on a lock file.
func (k Keys) HoldPlace(ctx context.Context, request Request) (Place, error) {
	w := k.newWaiter(request)
	w.takesNoSlot = true
	s, err := w.wait(ctx)
	w.locks.release()
	if err != nil {
		w.leaveLine()
		return Place{}, err
	}
	return Place{Ticket: w.ticket, Refused: !s.verdict.Allowed(), waiter: w}, nil
}

// Close gives up the place, unless the run has taken it.
func (p Place) Close() {
	if p.waiter != nil {
		p.waiter.leaveLine()
	}
}

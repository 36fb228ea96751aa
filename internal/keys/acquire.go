package keys

import (
	"context"
	"time"

	"guard/internal/rules"
)

// Request is one caller's wish to run.
type Request struct {
	Key      string
	Policy   rules.Policy
	LockFile string
	// Holder is who the caller will be in the record.
	Holder rules.Holder
	// MaxWait is how long the caller will stand in line.
	MaxWait time.Duration
	// OnWait, if set, is told of each new reason to wait.
	OnWait func(Verdict)
	// IsInside, if set, reports whether the caller was started by that holder's command.
	IsInside func(rules.Holder) bool
	// Ticket is a place in line that another process kept for the caller; see AwaitTurn.
	Ticket string
	// WillAskAgain keeps a refusal out of the history.
	WillAskAgain bool
}

// Acquire waits in line for as long as the request allows. It returns a slot, or else the verdict that refuses one.
func (k Keys) Acquire(ctx context.Context, request Request) (*Slot, Verdict, error) {
	w := k.newWaiter(request)
	defer w.leaveLine()
	verdict, presence, err := w.wait(ctx, w.lock.await, func(tx *transaction, v *Verdict) {
		switch {
		case v.Allowed():
			tx.Admit(request.Policy, request.Holder, tx.now)
			tx.change.Enter = new(runOf(request.Holder))
			v.Allowances = tx.judgeRetry(request.Policy).Allowances
		case request.WillAskAgain:
			return
		default:
			tx.refuse(*v)
		}
		if tx.isInLine(w.ticket) {
			tx.release(w.ticket)
		}
	})
	if err != nil || !verdict.Allowed() {
		w.lock.release()
		return nil, verdict, err
	}
	return k.newSlot(request, verdict, presence, w.lock), verdict, nil
}

// Turn is a place at the head of a key's line, kept for a run that another process will make.
// The zero Turn is no place at all.
type Turn struct {
	// Ticket lets that run take the place. It is empty if there was no line.
	Ticket string
	// Refused is set if the request's wait ran out first.
	Refused bool
	waiter  *waiter
}

// AwaitTurn stands in line until the request would be allowed, and takes no slot. It blocks no thread on a lock file.
func (k Keys) AwaitTurn(ctx context.Context, request Request) (Turn, error) {
	w := k.newWaiter(request)
	verdict, _, err := w.wait(ctx, w.lock.poll, func(*transaction, *Verdict) {})
	w.lock.release()
	if err != nil {
		w.leaveLine()
		return Turn{}, err
	}
	return Turn{Ticket: w.ticket, Refused: !verdict.Allowed(), waiter: w}, nil
}

// Close gives up the place, unless the run has taken it.
func (t Turn) Close() {
	if t.waiter != nil {
		t.waiter.leaveLine()
	}
}

package keys

import (
	"slices"
	"time"

	"guard/internal/rules"
	"guard/internal/text"
)

// Verdict is a decision with the facts behind it.
type Verdict struct {
	rules.Decision
	// Record is the key as the decision saw it, with the policy that was judged.
	Record *rules.Record
	// Now is the time of the decision, by the store's clock.
	Now time.Time
	// Ahead counts the waiters that come first.
	Ahead int
	// Nested is set when the caller runs inside one of the key's holders.
	Nested bool

	// justAhead is the ticket of the waiter to watch.
	justAhead string
	// judgedAt is Now by this process's own clock.
	judgedAt time.Time
}

// StoreTime converts a time of this process's clock to the store's.
func (v Verdict) StoreTime(local time.Time) time.Time { return v.Now.Add(local.Sub(v.judgedAt)) }

// judge asks the rules on behalf of a ticket, or of a newcomer. Only if the other rules allow the call
// does it ask tryLock which lock file, if any, is someone else's: a caller must not hold one while it waits.
func (tx *transaction) judge(request Request, ticket string, tryLock func() (held string, err error)) (v Verdict, err error) {
	tx.Adopt(request.Policy)
	tx.LockFile = text.Raw(request.LockFile)
	ahead := tx.closeUp(ticket)
	v = Verdict{Record: &tx.Record, Now: tx.now, Ahead: len(ahead), judgedAt: time.Now()}
	v.Nested = request.IsInside != nil && slices.ContainsFunc(tx.Holders, request.IsInside)
	asked := rules.Request{Standing: rules.First}
	// The line may be waiting for the enclosing run, so a nested call does not stand behind it.
	if len(ahead) > 0 && !v.Nested {
		asked.Standing, v.justAhead = rules.Behind, ahead[len(ahead)-1]
	}
	v.Decision = rules.Judge(request.Policy, &tx.Record, asked, tx.now)
	if !v.Allowed() {
		return v, nil
	}
	if asked.HeldLockFile, err = tryLock(); asked.HeldLockFile != "" {
		v.Decision = rules.Judge(request.Policy, &tx.Record, asked, tx.now)
	}
	return v, err
}

// judgeRetry asks whether a holder may start another attempt.
func (tx *transaction) judgeRetry(policy rules.Policy) Verdict {
	decision := rules.Judge(policy, &tx.Record, rules.Request{Standing: rules.Retrying}, tx.now)
	return Verdict{Decision: decision, Record: &tx.Record, Now: tx.now}
}

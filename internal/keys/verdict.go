package keys

import (
	"cmp"
	"slices"
	"time"

	"guard/internal/rules"
	"guard/internal/text"
)

// Verdict is a decision with the facts behind it. For a call on several keys, it is that of the key most in the way.
type Verdict struct {
	rules.Decision
	// Record is the key as the decision saw it, with the policy that was judged.
	Record *rules.Record
	// Now is the time of the decision, by the store's clock.
	Now time.Time
	// Ahead counts the waiters that come first, and First is the one at their head.
	Ahead int
	First Waiter
	// Nested is set when the caller runs inside one of the key's holders.
	Nested bool
	// OtherDir is where the key last ran, if it is derived and that was not the caller's directory.
	OtherDir string
	// Outrun is set when a newer call has taken this one's place in stopping a run.
	Outrun bool
	// Supersedes is set by Preview and Explain when the call is allowed only by stopping a run.
	Supersedes bool
	// Skipped is the reason, if one of those that refuse the call is in its SkipOn.
	Skipped rules.Reason
	// OwesAlert is set if the call's own key has an alert for the caller to send.
	OwesAlert bool

	asked rules.Demand
	// justAhead is the waiter to watch, if there is one.
	justAhead Waiter
	// judgedAt is Now by this process's own clock.
	judgedAt time.Time
}

// StoreTime converts a time of this process's clock to the store's.
func (v Verdict) StoreTime(local time.Time) time.Time { return v.Now.Add(local.Sub(v.judgedAt)) }

// CouldChangeWithin reports whether a refused call has any hope of being allowed in so short a time.
func (v Verdict) CouldChangeWithin(span time.Duration) bool { return v.NotBefore.Sub(v.Now) < span }

// CanBeJoined reports whether the call wants to join, and a run of its own key, under way or ended, refuses it.
func (v Verdict) CanBeJoined() bool {
	return v.asked.Join && v.Skipped == "" && (len(v.Blockers) > 0 && !v.Nested || v.Reason == rules.Cooldown || v.Reason == rules.Period)
}

// judge asks the rules of each key on behalf of a ticket, or of a newcomer. Only if they allow the call does it
// ask tryLocks which lock file, if any, is someone else's: a caller must not hold one while it waits.
func judge(txs []*transaction, request Request, ticket string, tryLocks func() (held string, err error)) (verdicts []Verdict, err error) {
	for i, claim := range request.claims() {
		if err := txs[i].checkMemory(claim.Policy, request.Holder.For); err != nil {
			return nil, err
		}
		verdicts = append(verdicts, txs[i].judge(request, claim, ticket))
	}
	own := &verdicts[0]
	own.Record.LockFiles, own.Record.AndKeys = text.Convert[text.Raw](request.LockFiles), nil
	for _, claim := range request.AndKeys {
		own.Record.AndKeys = append(own.Record.AndKeys, rules.FurtherKey{Key: claim.Key, Policy: claim.Policy, Cost: claim.Cost, Slots: claim.Slots})
	}
	if request.Dir != "" && string(own.Record.Dir) != request.Dir {
		own.OtherDir = string(own.Record.Dir)
	}
	if !mostInTheWay(verdicts).Allowed() {
		return verdicts, nil
	}
	if own.asked.HeldLockFile, err = tryLocks(); own.asked.HeldLockFile != "" {
		own.Decision = rules.Judge(request.Policy, own.Record, own.asked, own.Now)
		own.noteSkip(request)
	}
	return verdicts, err
}

func (v *Verdict) noteSkip(request Request) {
	if i := slices.IndexFunc(v.Reasons, func(reason rules.Reason) bool { return slices.Contains(request.SkipOn, reason) }); i >= 0 {
		v.Skipped = v.Reasons[i]
	}
}

func (tx *transaction) judge(request Request, claim Claim, ticket string) Verdict {
	tx.Adopt(claim.Policy)
	if claim.ExpectEvery != nil {
		tx.Expect(*claim.ExpectEvery, tx.now)
	}
	v := Verdict{Record: &tx.Record, Now: tx.now, asked: request.asks(claim), judgedAt: time.Now()}
	if !request.passes(tx.allPaused) {
		v.asked.AllPaused = tx.allPaused
	}
	for _, holder := range tx.Holders {
		if request.IsInside != nil && request.IsInside(holder) {
			v.Nested, v.asked.Inside = true, append(v.asked.Inside, holder.ID)
		}
	}
	justAhead, count := tx.ahead(ticket)
	if count > 0 {
		v.First, _ = tx.nextToGo(tx.Waiters)
		v.Ahead = count
	}
	if count > 0 && !tx.passesLine(request, v, justAhead) {
		v.asked.Standing, v.justAhead = rules.Behind, justAhead
	}
	v.Decision = rules.Judge(claim.Policy, &tx.Record, v.asked, tx.now)
	v.noteSkip(request)
	return v
}

func (tx *transaction) passesLine(request Request, v Verdict, justAhead Waiter) bool {
	// The line may be waiting for the run that encloses the call, on this key or on another.
	couldDeadlock := v.Nested || request.IsInside != nil && slices.ContainsFunc(v.First.heldBy, request.IsInside)
	return couldDeadlock || request.Force && !v.First.HeldUntil.IsZero() || request.Supersede && justAhead.Ticket == tx.Successor
}

// judgeRetry asks whether a holder may start another attempt.
func (tx *transaction) judgeRetry(request Request, claim Claim) Verdict {
	asked := request.asks(claim)
	asked.Standing = rules.Retrying
	return Verdict{Decision: rules.Judge(claim.Policy, &tx.Record, asked, tx.now), Record: &tx.Record, Now: tx.now}
}

// mostInTheWay ranks the verdicts of several keys as the rules rank the reasons of one.
func mostInTheWay(verdicts []Verdict) Verdict {
	rank := func(v Verdict) int {
		switch {
		case v.Skipped != "":
			return 4 // It ends the call, whatever the other keys say.
		case v.IsFinal():
			return 3
		case v.Reason == rules.Paused && v.RetryAt.IsZero():
			return 2 // A pause with no end outlasts any other.
		}
		return slices.Index([]rules.Reason{rules.Busy, rules.Paused}, v.Reason)
	}
	worst := slices.MaxFunc(verdicts, func(a, b Verdict) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), a.RetryAt.Compare(b.RetryAt)) })
	for _, v := range verdicts {
		if v.NotBefore.After(worst.NotBefore) {
			worst.NotBefore = v.NotBefore
		}
	}
	if !worst.RetryAt.IsZero() {
		worst.RetryAt = worst.NotBefore
	}
	return worst
}

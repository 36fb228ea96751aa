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
	// Elsewhere describes the key's last run, if the key is derived and that run came from elsewhere.
	Elsewhere string
	// IsOtherCommand is set if the derived key belongs to another command. Nothing else has then been judged.
	IsOtherCommand bool
	// Leader is the run under way that the call can join, and Unlike is set if it wants to join a run of another command, input or user.
	Leader string
	Unlike bool
	// Outrun is set when a newer call has taken this one's place in stopping a run.
	Outrun bool
	// Supersedes is set by Preview and Explain when the call is allowed only by stopping a run.
	Supersedes bool
	// Skipped is the reason, if one of those that refuse the call is in its SkipOn.
	Skipped rules.Reason
	// OwesAlert is set if the call's own key has an alert for the caller to send.
	OwesAlert bool

	asked rules.Demand
	joins bool
	// justAhead is the waiter to watch, if there is one.
	justAhead Waiter
	// judgedAt is Now by this process's own clock.
	judgedAt time.Time
}

// StoreTime converts a time of this process's clock to the store's.
func (v Verdict) StoreTime(local time.Time) time.Time { return v.Now.Add(local.Sub(v.judgedAt)) }

// CouldChangeWithin reports whether a refused call has any hope of being allowed in so short a time.
func (v Verdict) CouldChangeWithin(span time.Duration) bool { return v.NotBefore.Sub(v.Now) < span }

// CanBeJoined reports whether the call wants to join, and a like run of its own key, under way or ended, refuses it.
func (v Verdict) CanBeJoined() bool { return v.joins && v.Skipped == "" }

// IsDoubtful reports whether it is a run from elsewhere that refuses the call, so that the call may be other work under the same key.
func (v Verdict) IsDoubtful() bool {
	reason := cmp.Or(v.Skipped, v.Reason)
	return v.Elsewhere != "" && reason != "" && reason != rules.Paused && (reason != rules.Busy || len(v.Blockers) > 0)
}

// isLike reports whether a run is of the same call as this one. One that kept no log has only its program to go by.
func (r Request) isLike(run rules.Holder) bool {
	return run.Call == r.Holder.Call || run.Call == "" && run.Program == r.Holder.Program
}

// isLikeLog is isLike for a run that has ended. Nothing tells against a log of guard 0.2, which has no digest.
func (r Request) isLikeLog(log rules.LoggedRun) bool {
	return log.Call == "" || log.Call == r.Holder.Call
}

// findLeader decides whether a call with --join can join the run that refuses it.
func (v *Verdict) findLeader(request Request) {
	switch {
	case len(v.Blockers) > 0 && !v.Nested:
		if i := slices.IndexFunc(v.Blockers, request.isLike); i >= 0 {
			v.joins, v.Leader = true, v.Blockers[i].RunID()
		}
	case v.Reason == rules.Cooldown || v.Reason == rules.Period:
		log, found := v.Record.LogBehind(v.Obstacle)
		if found && v.Record.PrecedesReset(log.StartedAt) {
			return
		}
		v.joins = request.isLikeLog(log)
	default:
		return
	}
	v.Unlike = !v.joins
}

// judge asks the rules of each key on behalf of a ticket, or of a newcomer. Only if they allow the call does it
// ask tryLocks which lock file, if any, is someone else's: a caller must not hold one while it waits.
func judge(txs []*transaction, request Request, ticket string, tryLocks func() (held string, err error)) (verdicts []Verdict, err error) {
	if own := txs[0]; own.IsOtherCommand(request.Origin) && request.Holder.Job == "" {
		own.IsContested = true
		return []Verdict{{Decision: rules.Decision{Obstacle: rules.Obstacle{Reason: rules.Busy}}, Record: &own.Record, Now: own.now, IsOtherCommand: true}}, nil
	}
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
	if claim.Key == request.Key {
		v.Elsewhere = request.Origin.Elsewhere(tx.Origin)
	}
	wantsToJoin := v.asked.Join && v.Elsewhere == ""
	// Only a like call may take over from a run that left no result.
	last, _ := tx.LastLog(func(log rules.LoggedRun) bool { return tx.Last != nil && log.ID == tx.Last.ID })
	v.asked.Join = wantsToJoin && request.isLikeLog(last)
	v.Decision = rules.Judge(claim.Policy, &tx.Record, v.asked, tx.now)
	v.noteSkip(request)
	if wantsToJoin {
		v.findLeader(request)
	}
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

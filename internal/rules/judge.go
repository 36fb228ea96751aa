package rules

import (
	"slices"
	"time"

	"guard/internal/timespec"
	"guard/internal/window"
)

// Reason is the rule that refuses a call.
type Reason string

// The reasons, as hooks and JSON spell them.
const (
	Busy     Reason = "busy"
	Cooldown Reason = "cooldown"
	Period   Reason = "period"
	Limit    Reason = "limit"
	Rate     Reason = "rate"
	Paused   Reason = "paused"
)

// Standing is a caller's relation to the others on its key.
type Standing int

const (
	// First has nobody ahead of it in line.
	First Standing = iota
	// Behind must let earlier waiters go first.
	Behind
	// Retrying already holds a slot, and needs only quota.
	Retrying
)

// Request is what matters to a decision, besides the policy and the record.
type Request struct {
	Standing Standing
	// HeldLockFile is a lock file of the call that another process holds.
	HeldLockFile string
}

// Decision is the answer to one call.
type Decision struct {
	Obstacle
	// NotBefore is the soonest that the call could be allowed.
	NotBefore time.Time
	// Allowances are what is left of each limit, and then of the rate.
	Allowances []Allowance
}

// Obstacle is the rule that refuses a call. It is zero when the call may run.
type Obstacle struct {
	Reason Reason
	// RetryAt is when the call will be allowed. It is zero when that depends on someone else.
	RetryAt time.Time
	// Quota is the limit or rate that is used up.
	Quota timespec.Quota
	// Cooldown is the length of the one that applies, and AfterFailure says which that is.
	Cooldown     time.Duration
	AfterFailure bool
	// Blockers are holders of which at least one must end first.
	Blockers []Holder
	// LapsesAt, unless zero, is when Blockers may stop being in the way although none has ended.
	LapsesAt time.Time
	// LockFile is set when nothing but that file's holder is in the way.
	LockFile string
}

// Allowed reports whether the call may run.
func (o Obstacle) Allowed() bool { return o.Reason == "" }

// RetryAfter is the time until the call is allowed, if that is known.
func (o Obstacle) RetryAfter(now time.Time) (wait time.Duration, known bool) {
	wait = o.RetryAt.Sub(now)
	if o.Reason == Limit {
		// Starts are stamped to the next millisecond, which must not show as an extra second.
		wait = min(wait, o.Quota.Per)
	}
	return wait, !o.RetryAt.IsZero()
}

// Judge applies a policy to a record that has been advanced to now. Every way of asking ends up here.
// A pause outranks a busy key, and that the timed rules, of which the one that lasts longest is the reason.
func Judge(p Policy, r *Record, request Request, now time.Time) Decision {
	d := Decision{NotBefore: now}
	d.judgeQuotas(p, r, now)
	if request.Standing == Retrying {
		return d
	}
	d.judgeLastRun(p, r)
	d.judgeHolders(p, r, request, now)
	if r.Pause != nil {
		d.Obstacle = Obstacle{Reason: Paused}
		if r.Pause.For > 0 {
			d.NotBefore = latest(d.NotBefore, r.Pause.Until())
			d.RetryAt = d.NotBefore
		}
	}
	return d
}

func (d *Decision) blockIfLonger(obstacle Obstacle) {
	if obstacle.RetryAt.After(d.NotBefore) {
		d.Obstacle, d.NotBefore = obstacle, obstacle.RetryAt
	}
}

func (d *Decision) judgeQuotas(p Policy, r *Record, now time.Time) {
	for _, limit := range p.Limits {
		usage := r.Starts.Usage(limit.Count, limit.Per, now)
		d.Allowances = append(d.Allowances, Allowance{Limit, limit, limit.Count, usage})
		if usage.Remaining == 0 {
			d.blockIfLonger(Obstacle{Reason: Limit, Quota: limit, RetryAt: usage.ResetAt})
		}
	}
	if p.HasRate() {
		bucket := r.bucket(p, now)
		d.Allowances = append(d.Allowances, Allowance{Rate, p.Rate, p.Burst, window.Usage{Remaining: bucket.Tokens(now)}})
		d.blockIfLonger(Obstacle{Reason: Rate, Quota: p.Rate, RetryAt: bucket.ReadyAt()})
	}
}

func (d *Decision) judgeLastRun(p Policy, r *Record) {
	d.blockIfLonger(Obstacle{Reason: Cooldown, Cooldown: p.Cooldown, RetryAt: r.SuccessEnd.Add(p.Cooldown)})
	d.blockIfLonger(Obstacle{Reason: Cooldown, Cooldown: p.FailureCooldown, AfterFailure: true, RetryAt: r.FailureEnd.Add(p.FailureCooldown)})
	if p.hasPeriod() && !r.SuccessStart.IsZero() {
		d.blockIfLonger(Obstacle{Reason: Period, RetryAt: p.OncePer.End(r.SuccessStart)})
	}
}

func (d *Decision) judgeHolders(p Policy, r *Record, request Request, now time.Time) {
	switch inTheWay := blockers(p, r, now); {
	case len(inTheWay) > 0:
		d.Obstacle = Obstacle{Reason: Busy, Blockers: inTheWay}
		if p.hasPeriod() {
			d.LapsesAt = p.OncePer.End(now)
		} else if !slices.ContainsFunc(r.Holders, func(h Holder) bool { return h.Ended }) {
			// The end that frees the slot will itself start a cooldown.
			d.NotBefore = latest(d.NotBefore, now.Add(min(p.Cooldown, p.FailureCooldown)))
		}
	case !d.Allowed():
	case request.Standing == Behind:
		d.Reason = Busy
	case request.HeldLockFile != "":
		d.Obstacle = Obstacle{Reason: Busy, LockFile: request.HeldLockFile}
	}
}

func blockers(p Policy, r *Record, now time.Time) []Holder {
	// A run under way may yet be this period's one success, however many slots there are.
	if p.hasPeriod() {
		for _, holder := range r.Holders {
			if !holder.Ended && p.OncePer.End(holder.StartedAt).After(now) {
				return []Holder{holder}
			}
		}
	}
	if p.Concurrency != Unlimited && len(r.Holders) >= p.Concurrency {
		return slices.Clone(r.Holders[:p.Concurrency])
	}
	return nil
}

// bucket is the state of the policy's token bucket.
func (r *Record) bucket(p Policy, now time.Time) window.Bucket {
	if i := r.bucketIndex(p); i >= 0 {
		return r.Buckets[i]
	}
	return p.fullBucket().Replay(r.Starts, now)
}

func (r *Record) bucketIndex(p Policy) int {
	if !p.HasRate() {
		return -1
	}
	own := p.fullBucket()
	return slices.IndexFunc(r.Buckets, func(b window.Bucket) bool {
		return b.Interval == own.Interval && b.Burst == own.Burst
	})
}

// Allowance is what is left of one limit or rate.
type Allowance struct {
	Rule  Reason
	Quota timespec.Quota
	// Size is the most that can be left: a limit's count, or a rate's burst.
	Size int
	window.Usage
}

// Tightest finds the allowance of these rules with the least left and, of equals, the one that lasts longest.
func (d Decision) Tightest(rules ...Reason) (tightest Allowance, found bool) {
	for _, a := range d.Allowances {
		isTighter := a.Remaining < tightest.Remaining || a.Remaining == tightest.Remaining && a.ResetAt.After(tightest.ResetAt)
		if slices.Contains(rules, a.Rule) && (!found || isTighter) {
			tightest, found = a, true
		}
	}
	return tightest, found
}

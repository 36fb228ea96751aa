package rules

import (
	"slices"
	"time"

	"guard/internal/timespec"
	"guard/internal/window"
)

// Reason is the rule that refuses a call, or why a run did not end by itself.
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

// Demand is what matters to a decision, besides the policy and the record.
type Demand struct {
	Standing Standing
	// Cost is what a start spends of each quota, and Slots how many the run takes. Zero means one.
	Cost, Slots int
	// Force ignores the cooldown, the period and the quotas.
	Force bool
	// Join ignores the cooldown after a run that was cut short or began before a reset, since that run left no result to share.
	Join bool
	// Inside are the holders that the caller is nested in. Their bounds do not keep it out.
	Inside []string
	// HeldLockFile is a lock file of the call that another process holds.
	HeldLockFile string
	// AllPaused is the pause of every key, if there is one.
	AllPaused *Pause
}

func (r Demand) cost() int  { return max(r.Cost, 1) }
func (r Demand) slots() int { return max(r.Slots, 1) }

// Decision is the answer to one call.
type Decision struct {
	Obstacle
	// NotBefore is the soonest that the call could be allowed.
	NotBefore time.Time
	// Timed is set if a timed rule or a pause holds the call back, even where the reason is Busy.
	Timed bool
	// Allowances are what is left of each limit, and then of the rate.
	Allowances []Allowance
	// Reasons are those of every rule that refuses the call.
	Reasons []Reason
}

// IsFinal reports whether no wait would help, as the key has had its one success under --once-per forever.
func (d Decision) IsFinal() bool { return !d.NotBefore.Before(timespec.Never) }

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
	// Pause is the one that lasts longest, and AllPaused says that it is not the key's own.
	Pause     *Pause
	AllPaused bool
}

// Allowed reports whether the call may run.
func (o Obstacle) Allowed() bool { return o.Reason == "" }

// RetryAfter is the time until the call is allowed, if that is known.
func (o Obstacle) RetryAfter(now time.Time) (wait time.Duration, known bool) {
	if o.Reason == Limit {
		return waitInWindow(o.Quota, o.RetryAt, now), true
	}
	return o.RetryAt.Sub(now), !o.RetryAt.IsZero()
}

// waitInWindow is at most the window. Starts are stamped to the next millisecond, which must not show as an extra second.
func waitInWindow(limit timespec.Quota, until, now time.Time) time.Duration {
	return min(until.Sub(now), limit.Per)
}

// Judge applies a policy to a record that has been advanced to now. Every way of asking ends up here.
// If several rules refuse, it reports the pause first, then busy, then the timed rule that ends last.
func Judge(p Policy, r *Record, demand Demand, now time.Time) Decision {
	d := Decision{NotBefore: now}
	d.judgeQuotas(p, r, demand, now)
	if demand.Standing == Retrying {
		// A pause with no end is not waited out, since the run would hold its slot for good.
		d.judgePause(r.Pause.WithEnd(), false)
		return d
	}
	if !demand.Force {
		d.judgeLastRun(p, r, demand, now)
	}
	d.judgeHolders(p, r, demand, now)
	d.judgePause(r.Pause, false)
	d.judgePause(demand.AllPaused, true)
	if d.IsFinal() {
		d.RetryAt = time.Time{}
	}
	return d
}

func (d *Decision) blockIfLonger(obstacle Obstacle, now time.Time) {
	if obstacle.RetryAt.After(now) {
		d.Reasons = append(d.Reasons, obstacle.Reason)
	}
	if obstacle.RetryAt.After(d.NotBefore) {
		d.Obstacle, d.NotBefore, d.Timed = obstacle, obstacle.RetryAt, true
	}
}

func (d *Decision) judgeQuotas(p Policy, r *Record, demand Demand, now time.Time) {
	// A cost that could never fit stays so, and one that fits is never pushed past the size of a quota.
	withRetries := demand.cost() + r.costOfDearerRetries(demand)
	needed := func(size int) int { return max(demand.cost(), min(withRetries, size)) }
	for _, limit := range p.Limits {
		usage := r.Usage(limit.Count, limit.Per, now)
		d.Allowances = append(d.Allowances, Allowance{Limit, limit, limit.Count, usage})
		if usage.Remaining < needed(limit.Count) && !demand.Force {
			d.blockIfLonger(Obstacle{Reason: Limit, Quota: limit, RetryAt: r.ReadyAt(limit.Count, limit.Per, needed(limit.Count), now)}, now)
		}
	}
	if p.HasRate() {
		bucket := r.bucket(p, now)
		d.Allowances = append(d.Allowances, Allowance{Rate, p.Rate, p.Burst, window.Usage{Remaining: bucket.Tokens(now)}})
		if !demand.Force {
			d.blockIfLonger(Obstacle{Reason: Rate, Quota: p.Rate, RetryAt: bucket.ReadyFor(needed(p.Burst))}, now)
		}
	}
}

// costOfDearerRetries is the quota that a newcomer must leave. A retry does not stand in line, so cheaper calls could starve it.
func (r *Record) costOfDearerRetries(demand Demand) (cost int) {
	for _, holder := range r.Holders {
		if demand.Standing != Retrying && holder.RetryCost > demand.cost() {
			cost += holder.RetryCost
		}
	}
	return cost
}

func (d *Decision) judgeLastRun(p Policy, r *Record, demand Demand, now time.Time) {
	if demand.Join && r.Last != nil && r.PrecedesReset(r.Last.StartedAt) {
		return
	}
	d.blockIfLonger(Obstacle{Reason: Cooldown, Cooldown: p.Cooldown, RetryAt: r.SuccessEnd.Add(p.Cooldown)}, now)
	if takesOver := demand.Join && r.Last != nil && r.Last.CutShort; !takesOver {
		cooldown := p.cooldownAfter(r.Failures)
		d.blockIfLonger(Obstacle{Reason: Cooldown, Cooldown: cooldown, AfterFailure: true, RetryAt: r.FailureEnd.Add(cooldown)}, now)
	}
	if p.hasPeriod() && !r.SuccessStart.IsZero() {
		d.blockIfLonger(Obstacle{Reason: Period, RetryAt: p.OncePer.End(r.SuccessStart)}, now)
	}
}

func (d *Decision) judgeHolders(p Policy, r *Record, demand Demand, now time.Time) {
	switch inTheWay := blockers(p, r, demand, now); {
	case len(inTheWay) > 0:
		d.Obstacle = Obstacle{Reason: Busy, Blockers: inTheWay}
		if p.hasPeriod() && !demand.Force {
			d.LapsesAt = p.OncePer.End(now)
		} else if !demand.Force && !slices.ContainsFunc(r.Holders, func(h Holder) bool { return h.Ended || h.Stop != nil }) {
			// The end that frees the slot will itself start a cooldown.
			d.NotBefore = latest(d.NotBefore, now.Add(min(p.Cooldown, p.FailureCooldown)))
		}
	case !d.Allowed():
	case demand.Standing == Behind:
		d.Reason = Busy
	case demand.HeldLockFile != "":
		d.Obstacle = Obstacle{Reason: Busy, LockFile: demand.HeldLockFile}
	}
	if d.Reason == Busy {
		d.Reasons = append(d.Reasons, Busy)
	}
}

func (d *Decision) judgePause(pause *Pause, ofAll bool) {
	if pause == nil || d.Pause != nil && d.Pause.Outlasts(*pause) {
		return
	}
	d.Reasons = append(d.Reasons, Paused)
	d.Obstacle, d.Timed = Obstacle{Reason: Paused, Pause: pause, AllPaused: ofAll}, true
	if pause.For > 0 {
		d.NotBefore = latest(d.NotBefore, pause.Until())
		d.RetryAt = d.NotBefore
	}
}

// bucket is the state of the policy's token bucket.
func (r *Record) bucket(p Policy, now time.Time) window.Bucket {
	if i := r.bucketIndex(p); i >= 0 {
		return r.Buckets[i]
	}
	return p.fullBucket().ReplayStarts(r.Starts, now)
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

// ResetIn is the time until a limit's ResetAt.
func (a Allowance) ResetIn(now time.Time) time.Duration { return waitInWindow(a.Quota, a.ResetAt, now) }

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

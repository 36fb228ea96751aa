package rules

import (
	"slices"
	"time"
)

// periodSlack lets the clock step back across midnight without moving a success into yesterday.
const periodSlack = time.Minute

// Advance brings a record up to now. It ends a pause that has run out, and pulls back stamps that
// lie in the future, so that a clock set back blocks for one cooldown or window at most.
func (r *Record) Advance(now time.Time) {
	pullBack := func(stamps ...*time.Time) {
		for _, stamp := range stamps {
			if stamp.After(now) {
				*stamp = now
			}
		}
	}
	pullBack(&r.SuccessEnd, &r.FailureEnd, &r.SucceededAt, &r.UsedAt, &r.ResetAt)
	if r.Expected != nil {
		pullBack(&r.Expected.Since)
	}
	if r.SuccessStart.After(now.Add(periodSlack)) {
		r.SuccessStart = now
	}
	for i := range r.Holders {
		holder := &r.Holders[i]
		pullBack(&holder.StartedAt)
		if holder.Owner != "" && holder.Deadline.Sub(now) > holder.For {
			holder.Deadline = now.Add(holder.For)
		}
	}
	r.Starts = r.Starts.Clamp(now) //nolint:staticcheck // It concerns the starts, not the whole record.
	for i, bucket := range r.Buckets {
		r.Buckets[i] = bucket.Clamp(now)
	}
	r.Pause = r.Pause.At(now)
}

// NextFence is the least fence for a run that starts now. It follows the clock, so it grows even after
// the record was dropped. While there is a record, it also grows when the clock is set back.
func (r *Record) NextFence(now time.Time) int64 { return max(r.Fence+1, now.UnixMicro()) }

// Admit gives slots to an allowed call, charges its first start, and returns the holder that it has become.
func (r *Record) Admit(p Policy, demand Demand, holder Holder, now time.Time) Holder {
	holder.StartedAt, holder.Bound, holder.Slots = now, p.Concurrency, r.freeSlots(demand.slots())
	r.Holders = append(r.Holders, holder)
	r.Fence = max(r.Fence, holder.Fence)
	r.Totals.Admitted++
	r.Spend(p, demand, now)
	return holder
}

// Spend charges one start. It counts against every caller's quotas, not only this policy's.
func (r *Record) Spend(p Policy, demand Demand, now time.Time) {
	r.Remember(p)
	for i, bucket := range r.Buckets {
		r.Buckets[i] = bucket.SpendN(now, demand.cost())
	}
	r.Starts = r.Starts.Add(now, demand.cost()).Trim(baselineStarts, r.Memory.Starts+1, now.Add(-r.Memory.Window))
	r.UsedAt = now
}

// Refund takes back a start that never happened.
func (r *Record) Refund(demand Demand, spentAt, now time.Time) {
	r.Starts = r.Starts.Remove(spentAt, demand.cost()) //nolint:staticcheck // It concerns the starts, not the whole record.
	for i, bucket := range r.Buckets {
		r.Buckets[i] = bucket.RefundN(spentAt, now, demand.cost())
	}
}

// End notes a run's result. A command that could not be started, was superseded or skipped its work starts no cooldown.
func (r *Record) End(result Result) {
	r.Last, r.UsedAt = &result, result.FinishedAt
	if result.Outcome == Succeeded {
		r.Totals.Succeeded++
		r.Failures, r.Recovered, r.SucceededAt = 0, r.Failures, result.FinishedAt
		r.SuccessStart = latest(r.SuccessStart, result.StartedAt)
	} else if result.Outcome.IsFailure() {
		r.Totals.Failed++
		r.Failures, r.Recovered = r.Failures+1, 0
	}
	if !result.Outcome.HasRun() || result.Outcome == Superseded || result.Outcome == Skipped {
		return
	}
	own, other := &r.SuccessEnd, &r.FailureEnd
	if result.Outcome.IsFailure() {
		own, other = other, own
	}
	*own = latest(*own, result.FinishedAt)
	// A later run's cooldown replaces an earlier one's; runs that overlapped each keep theirs.
	if !other.After(result.StartedAt) {
		*other = time.Time{}
	}
}

// FailHook notes that the hook of a success has failed. The failures that the success seemed to end go on.
func (r *Record) FailHook(result Result) {
	if r.Last != nil && r.Last.ID == result.ID {
		r.Last, r.Failures = &result, r.Recovered
	}
	r.Failures, r.Recovered = r.Failures+1, 0
}

// Release frees a slot, or a place in line.
func (r *Record) Release(id string) {
	r.Holders = slices.DeleteFunc(r.Holders, func(h Holder) bool { return h.ID == id })
	for _, tickets := range []*[]string{&r.Waiters, &r.MultiKey, &r.Aside} {
		*tickets = slices.DeleteFunc(*tickets, func(ticket string) bool { return ticket == id })
	}
	if r.Held != nil && r.Held.Ticket == id {
		r.Held = nil
	}
	if r.Successor == id {
		r.Successor = ""
	}
}

// Reset clears cooldowns, quotas and the period, and forgets which rules have been asked for.
// Holders, the line and a pause stay.
func (r *Record) Reset(now time.Time) {
	r.Spent, r.Memory, r.ResetAt, r.WasDamaged = Spent{}, Memory{}, now, false
}

package keys

import (
	"slices"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

// worthNoting is the shortest time for which the first in line records that timed rules hold it back.
const worthNoting = 100 * time.Millisecond

// yielding says whether a waiter lets others pass it in the line of one of its keys.
type yielding struct {
	// aside is set while it lets others pass.
	aside bool
	// lost adds up the waits for this key's timed rules that came of letting others pass.
	lost time.Duration
}

// chooseYieldings has a waiter stand aside on each key but the one whose timed rules hold it back longest.
// Two busy keys could take turns at that for ever, each being spent by others while the waiter waits for the other.
// So it keeps its place on a key where standing aside has already cost it more than the wait that is left.
func chooseYieldings(verdicts []Verdict, before []yielding) []yielding {
	var longest time.Duration
	for _, v := range verdicts {
		longest = max(longest, v.heldFor())
	}
	yieldings := make([]yielding, len(verdicts))
	copy(yieldings, before)
	for i, v := range verdicts {
		s, isLongest := &yieldings[i], v.heldFor() == longest
		if s.aside && isLongest && longest != state.Forever {
			s.lost += longest
		}
		s.aside = !isLongest && longest > s.lost
	}
	return yieldings
}

// heldFor is how long a timed rule or a pause holds back the caller, or the line that it stands in.
func (v Verdict) heldFor() (held time.Duration) {
	if v.Reason == rules.Paused && v.RetryAt.IsZero() {
		return state.Forever
	}
	if v.Timed {
		held = v.NotBefore.Sub(v.Now)
	}
	if v.justAhead.Ticket != "" {
		held = max(held, v.First.HeldUntil.Sub(v.Now))
	}
	return held
}

// showYielding writes into one key's record what others need to know of a waiter.
// It reports whether that is news to the waiter behind.
func (tx *transaction) showYielding(ticket string, s yielding, verdicts []Verdict, key int) (isNews bool) {
	isNews = s.aside != slices.Contains(tx.Aside, ticket)
	tx.Aside = mark(tx.Aside, ticket, s.aside)
	tx.MultiKey = mark(tx.MultiKey, ticket, len(verdicts) > 1)

	v, held := verdicts[key], rules.Held{Ticket: ticket}
	if v.Ahead == 0 && !s.aside {
		if v.Timed && v.NotBefore.Sub(tx.now) > worthNoting {
			held.Until = v.NotBefore
		}
		held.By = runsAwaited(slices.Concat(verdicts[:key], verdicts[key+1:]))
	}
	if !held.Until.IsZero() || len(held.By) > 0 {
		isNews = isNews || tx.Held == nil || tx.Held.Ticket != ticket || !tx.Held.Until.Equal(held.Until)
		tx.Held = &held
	} else if tx.Held != nil && tx.Held.Ticket == ticket {
		tx.Held = nil
	}
	return isNews
}

// runsAwaited lists the runs that may have to end before these keys allow the caller, with only what identifies them.
func runsAwaited(verdicts []Verdict) (runs []rules.Holder) {
	for _, v := range verdicts {
		if v.Allowed() || v.Timed && v.Reason != rules.Busy && v.Ahead == 0 {
			continue
		}
		for _, holder := range slices.Concat(v.Record.Holders, v.First.heldBy) {
			if !slices.ContainsFunc(runs, func(run rules.Holder) bool { return run.ID == holder.ID }) {
				runs = append(runs, rules.Holder{ID: holder.ID, Guard: holder.Guard, Command: holder.Command, Terms: rules.Terms{Section: holder.Section}})
			}
		}
	}
	return runs
}

// mark adds a ticket to a list, or takes it out.
func mark(tickets []string, ticket string, wanted bool) []string {
	if !wanted {
		return slices.DeleteFunc(tickets, func(other string) bool { return other == ticket })
	}
	if slices.Contains(tickets, ticket) {
		return tickets
	}
	return append(tickets, ticket)
}

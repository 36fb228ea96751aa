package keys

import (
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

// Claim is what a call asks of one key.
type Claim struct {
	Key    string       `json:"key"`
	Policy rules.Policy `json:"policy"`
	// Cost and Slots are 1 if they are zero.
	Cost  int `json:"cost,omitempty"`
	Slots int `json:"slots,omitempty"`
	// ExpectEvery, if set, changes how often the key is expected to succeed.
	ExpectEvery *time.Duration `json:"expect_every_ns,omitempty"`
}

// Request is one caller's wish to run.
type Request struct {
	// Claim is on the call's own key, and AndKeys are on its further ones.
	Claim
	AndKeys   []Claim
	LockFiles []string
	// Holder is who the caller will be in the record, and Timeout how long each of its attempts may take.
	Holder  rules.Holder
	Timeout time.Duration
	// Origin is zero unless the key is derived.
	Origin rules.Origin
	// MaxWait is how long the caller will stand in line.
	MaxWait time.Duration

	// Force ignores the timed rules, and the waiters that they hold back.
	Force bool
	// Supersede stops the runs in the way, if nothing else is.
	Supersede bool
	// Join returns at once, and records nothing, if the refusal is one whose cause has a result to share.
	Join bool
	// SkipOn are the reasons of refusal for which the caller neither waits nor joins.
	SkipOn []rules.Reason
	// AlertAfter is the number of failures in a row that calls for an alert on the call's own key. It is zero with no --alert.
	AlertAfter int

	// OnWait, if set, is told of each new reason to wait.
	OnWait func(Verdict)
	// IsInside, if set, reports whether the caller was started by that holder's command.
	IsInside func(rules.Holder) bool
	// Ticket is a place in line that another process kept for the caller; see HoldPlace.
	Ticket string
	// WillAskAgain keeps a refusal out of the history.
	WillAskAgain bool
}

func (r Request) claims() []Claim { return append([]Claim{r.Claim}, r.AndKeys...) }

func (r Request) refs() (refs []state.Ref) {
	for _, claim := range r.claims() {
		refs = append(refs, keyRef(claim.Key))
	}
	return refs
}

// refsToJudge adds what else a decision depends on.
func (r Request) refsToJudge() []state.Ref { return append(r.refs(), allPausedRef()) }

// asks is the part of a rules.Demand that depends on the caller alone. Only a run on its own key can be joined.
func (r Request) asks(claim Claim) rules.Demand {
	return rules.Demand{Cost: claim.Cost, Slots: claim.Slots, Force: r.Force, Join: r.Join && claim.Key == r.Key}
}

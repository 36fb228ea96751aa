package checker

import (
	"slices"
	"time"
)

// Verb is what a call asked of guard.
type Verb string

// The verbs that the checks tell apart.
const (
	Run Verb = "run"
	// Supersede is a run with --cancel-in-progress, and Join one with --join.
	Supersede Verb = "supersede"
	Join      Verb = "join"
	// Section is a script that acquires its keys, acts as the command, and then releases them or just ends.
	Section  Verb = "section"
	Defer    Verb = "run --defer"
	Schedule Verb = "schedule"
	Replace  Verb = "schedule --replace"
	// Park schedules a job for long after the round, so that nothing may start, end or drop it.
	Park   Verb = "park"
	Cancel Verb = "cancel"
	// CancelKey cancels all of a key's work, and CancelRuns leaves out its pending jobs.
	CancelKey  Verb = "cancel KEY"
	CancelRuns Verb = "cancel --running KEY"
	// Reschedule moves its Target or, if that has ended, stores a new job whose command logs under this call's id.
	Reschedule Verb = "reschedule"
	// Pause and PauseAll last for the call's Delay.
	Pause    Verb = "pause"
	PauseAll Verb = "pause --all"
	Reset    Verb = "reset"
	// Prune is one that drops ended jobs of any age.
	Prune Verb = "prune"
	// Reclaim asks for a key to itself, once all faults and other calls are over.
	Reclaim Verb = "reclaim"
	// Postpone schedules a job in the store of a drill. It is judged as a Postponed, and not by the storm's listing.
	Postpone Verb = "postpone"
	// Probe asks for the key of a Vacancy or an Overrun.
	Probe Verb = "probe"
	Other Verb = "other"
)

// Killed is the Status of a call that died of a signal.
const Killed = -1

// Share is what a call asks of one key.
type Share struct {
	// Cost and Slots are one if they are zero.
	Cost, Slots int
	// Bound is the call's own concurrency, on a key that has no Slots. Zero is unlimited.
	Bound int
}

// Claim is an --and-key.
type Claim struct {
	Key string
	Share
}

// Call is one guard process, as seen by whoever launched it.
type Call struct {
	ID   int
	Verb Verb
	Args []string
	Key  string
	Share
	AndKeys []Claim
	// Job is the one that guard acknowledged, and Target the one that was to be cancelled or moved.
	Job, Target string
	// After are the job's prerequisites.
	After []string
	// Logged is set if guard keeps the output, and so passes it on.
	Logged bool
	Delay  time.Duration
	// Wait is the --wait of a Probe.
	Wait time.Duration
	// Starved is set if the call, or a process that it started, was kept short of processes or descriptors.
	Starved bool
	// Launched is read before the process starts, and Ended after it has gone.
	Launched, Ended Instant
	Status          int
	Stdout, Stderr  string
}

// Overlaps reports whether the call may have taken effect between two instants.
func (c Call) Overlaps(from, to Instant) bool { return c.Launched <= to && c.Ended >= from }

func anyOverlaps(calls []Call, from, to Instant) bool {
	return slices.ContainsFunc(calls, func(c Call) bool { return c.Overlaps(from, to) })
}

// Keys are the call's own, and then its further ones.
func (c Call) Keys() []string {
	keys := []string{c.Key}
	for _, claim := range c.AndKeys {
		keys = append(keys, claim.Key)
	}
	return keys
}

// shareOf is what the call asks of a key, if it names it.
func (c Call) shareOf(key string) (share Share, found bool) {
	if i := slices.IndexFunc(c.AndKeys, func(claim Claim) bool { return claim.Key == key }); i >= 0 {
		return c.AndKeys[i].Share, true
	}
	return c.Share, c.Key == key
}

// runsAtOnce is true of a call whose command, if it runs, has ended when the call does.
func (c Call) runsAtOnce() bool {
	return slices.Contains([]Verb{Run, Supersede, Join, Section, Reclaim, Probe}, c.Verb)
}

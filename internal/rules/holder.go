package rules

import (
	"cmp"
	"slices"
	"syscall"
	"time"

	"guard/internal/pid"
)

// Holder is a run that has a slot. It names the program but not its arguments, which may be secret.
type Holder struct {
	// ID is that of its presence. A job may take a slot more than once before it starts, so users see RunID.
	ID        string       `json:"id"`
	Host      string       `json:"host"`
	Program   string       `json:"program"`
	StartedAt time.Time    `json:"started_at"`
	Guard     pid.Identity `json:"guard"`
	Command   pid.Identity `json:"command,omitzero"`
	// Ended is set while hooks run: the result is in, and the slot is still held.
	Ended bool `json:"ended,omitempty"`
	// RetryAt is when the next attempt is expected, while it waits for quota or for a pause.
	RetryAt time.Time `json:"retry_at,omitzero"`
	// RetryCost is what that attempt will spend. Cheaper newcomers leave room for it.
	RetryCost int `json:"retry_cost,omitempty"`
	// Stop is set once someone has asked for the run to end.
	Stop *Stop `json:"stop,omitempty"`
	// Released is the status that guard release has given a section, or NoStatus.
	Released *int `json:"released,omitempty"`

	Terms
}

// Terms are what others must know of a run, even after its guard has died. They are kept with its
// presence too, so they outlast damage to the record.
type Terms struct {
	// Job is set if the run is a job.
	Job string `json:"job,omitempty"`
	// Bound is the concurrency that the run asked for, which stands for as long as it runs.
	Bound int `json:"bound,omitempty"`
	// Slots are the numbers of its slots.
	Slots []int `json:"slots,omitempty"`
	// LockInodes are those of its lock files. Unlike a path, an inode is the same under any name, and on any host that mounts the file.
	LockInodes []uint64 `json:"lock_inodes,omitempty"`
	// Fence is greater than that of every earlier run on any of its keys.
	Fence int64 `json:"fence,omitempty"`
	// Deadline is when the current attempt or hook times out. Signal and KillAfter are how it is stopped.
	Deadline  time.Time      `json:"deadline,omitzero"`
	Signal    syscall.Signal `json:"signal,omitempty"`
	KillAfter time.Duration  `json:"kill_after_ns,omitempty"`
	// Logged is set if its output is being kept.
	Logged bool `json:"logged,omitempty"`
	// Call is then a digest of its command, input and user. Only a call with the same one may join it.
	Call string `json:"call,omitempty"`
	// Section is set for a part of a script, between guard acquire and guard release. Command is then the script's own process,
	// or a command that the script left at work when it was killed.
	Section bool `json:"section,omitempty"`
	// NeedsStatus is set if a section's rules treat success and failure differently, so that guard must not guess which it was.
	NeedsStatus bool `json:"needs_status,omitempty"`
	// Owner is set for a hold: a section with no process behind it. It lasts until Deadline, which each renewal puts For ahead.
	Owner string        `json:"owner,omitempty"`
	For   time.Duration `json:"for_ns,omitempty"`
	// Keys are all that a section holds, its own first.
	Keys []string `json:"keys,omitempty"`
}

// Stop is a request that a run should end.
type Stop struct {
	Cause StopCause `json:"cause"`
	At    time.Time `json:"at"`
	// Signalled is set once another process has sent the first signal in place of the run's dead guard.
	Signalled bool `json:"signalled,omitempty"`
}

// StopCause is why a run is to end.
type StopCause string

// A run is stopped by guard cancel, by a call with --cancel-in-progress, or by a call that finds its guard dead and its time up.
const (
	StopCancelled  StopCause = "cancelled"
	StopSuperseded StopCause = "superseded"
	StopTimedOut   StopCause = "timeout"
)

// AskToStop marks the holder, unless someone already has.
func (h *Holder) AskToStop(cause StopCause, now time.Time) {
	if h.Stop == nil {
		h.Stop = &Stop{Cause: cause, At: now}
	}
}

// RunID is the id by which users know the run. A job keeps its own when it starts.
func (h Holder) RunID() string { return cmp.Or(h.Job, h.ID) }

// PID is the command's, once that is known, and until then guard's.
func (h Holder) PID() int { return cmp.Or(h.Command.PID, h.Guard.PID) }

func (h Holder) slotCount() int { return max(len(h.Slots), 1) }

// Holder finds a holder by its id, or returns nil.
func (r *Record) Holder(id string) *Holder {
	if i := slices.IndexFunc(r.Holders, func(h Holder) bool { return h.ID == id }); i >= 0 {
		return &r.Holders[i]
	}
	return nil
}

// freeSlots gives the lowest numbers that no holder has.
func (r *Record) freeSlots(count int) (free []int) {
	taken := map[int]bool{}
	for _, holder := range r.Holders {
		for _, slot := range holder.Slots {
			taken[slot] = true
		}
	}
	for slot := 0; len(free) < count; slot++ {
		if !taken[slot] {
			free = append(free, slot)
		}
	}
	return free
}

// blockers are holders of which at least one must end before the demand can have its slots.
func blockers(p Policy, r *Record, demand Demand, now time.Time) []Holder {
	// A run under way may yet be this period's one success, however many slots there are.
	if p.hasPeriod() && !demand.Force {
		for _, holder := range r.Holders {
			if !holder.Ended && p.OncePer.End(holder.StartedAt).After(now) {
				return []Holder{holder}
			}
		}
	}
	bound, binder := p.Concurrency, -1
	for i, holder := range r.Holders {
		if holder.Bound > 0 && (bound == Unlimited || holder.Bound < bound) && !slices.Contains(demand.Inside, holder.ID) {
			bound, binder = holder.Bound, i
		}
	}
	used := demand.slots()
	for i, holder := range r.Holders {
		used += holder.slotCount()
		if bound == Unlimited || used <= bound {
			continue
		}
		if binder > i {
			// The end of the run whose bound this is may make room too.
			return append(slices.Clone(r.Holders[:i+1]), r.Holders[binder])
		}
		return slices.Clone(r.Holders[:i+1])
	}
	return nil
}

// InTheWay lists the oldest holders whose end would let a demand in. It is false if that would not be enough.
func InTheWay(p Policy, r *Record, demand Demand, now time.Time) (holders []Holder, enough bool) {
	without := *r
	without.Holders = slices.Clone(r.Holders)
	for {
		d := Judge(p, &without, demand, now)
		if len(d.Blockers) == 0 || slices.Contains(demand.Inside, d.Blockers[0].ID) {
			return holders, d.Allowed()
		}
		holders = append(holders, d.Blockers[0])
		without.Holders = slices.DeleteFunc(without.Holders, func(h Holder) bool { return h.ID == d.Blockers[0].ID })
	}
}

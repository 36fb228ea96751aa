package rules

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"guard/internal/pid"
	"guard/internal/text"
	"guard/internal/window"
)

// Record is the facts about one key.
type Record struct {
	Version int    `json:"version"`
	Key     string `json:"key"`
	// Policy is that of the latest call, by which status judges.
	Policy Policy `json:"policy"`
	// LockFile is that call's --lock-file.
	LockFile text.Raw `json:"lock_file,omitempty"`
	Memory   Memory   `json:"memory,omitzero"`

	Holders []Holder `json:"holders,omitempty"`
	// Waiters are the tickets in line, first come first.
	Waiters []string `json:"waiters,omitempty"`
	Pause   *Pause   `json:"pause,omitempty"`

	Last        *Result   `json:"last,omitempty"`
	SucceededAt time.Time `json:"succeeded_at,omitzero"`
	// Failures counts those since the last success.
	Failures int    `json:"failures,omitempty"`
	Totals   Totals `json:"totals"`
	// UsedAt is the last start, end, pause or resume. A refusal does not move it.
	UsedAt time.Time `json:"used_at"`

	Spent
}

// Spent is the part of a record that the timed rules judge, and that a reset clears.
type Spent struct {
	// SuccessEnd and FailureEnd are where the two cooldowns count from.
	SuccessEnd time.Time `json:"success_end,omitzero"`
	FailureEnd time.Time `json:"failure_end,omitzero"`
	// SuccessStart places the last success in its calendar period.
	SuccessStart time.Time       `json:"success_start,omitzero"`
	Buckets      []window.Bucket `json:"buckets,omitempty"`
	Starts       window.Log      `json:"starts,omitempty"`
}

// Holder is a run that has a slot. It names the program but not its arguments, which may be secret.
type Holder struct {
	ID        string       `json:"id"`
	Host      string       `json:"host"`
	Program   string       `json:"program"`
	Job       string       `json:"job,omitempty"`
	StartedAt time.Time    `json:"started_at"`
	Guard     pid.Identity `json:"guard"`
	Command   pid.Identity `json:"command,omitzero"`
	// Ended is set while hooks run: the result is in, and the slot is still held.
	Ended bool `json:"ended,omitempty"`
}

// Pause refuses new runs; until resumed, if For is zero.
type Pause struct {
	Since time.Time     `json:"since"`
	For   time.Duration `json:"for_ns,omitempty"`
}

// Until is when the pause ends, or zero.
func (p Pause) Until() time.Time {
	if p.For == 0 {
		return time.Time{}
	}
	return p.Since.Add(p.For)
}

// Totals counts runs since the key was created.
type Totals struct {
	Admitted  int `json:"admitted"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
}

// Outcome is how a call ended.
type Outcome string

// The outcomes, as hooks and JSON spell them. Errored is a command that could not be started.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	TimedOut  Outcome = "timeout"
	Rejected  Outcome = "rejected"
	Errored   Outcome = "error"
)

// Result is how a run ended.
type Result struct {
	Outcome Outcome `json:"outcome"`
	// ExitCode is nil when nobody saw the end.
	ExitCode   *int      `json:"exit_code,omitempty"`
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at"`
}

// FormatVersion implements state.Document.
func (r *Record) FormatVersion() int { return r.Version }

// Validate implements state.Document.
func (r *Record) Validate() error {
	switch {
	case r.Key == "":
		return errors.New("it names no key")
	case slices.Contains(r.Waiters, "") || r.Holder("") != nil:
		return errors.New("a run has no id")
	case !r.Starts.Valid():
		return errors.New("its list of starts is garbled")
	case slices.ContainsFunc(r.Buckets, func(b window.Bucket) bool { return !bucketValid(b) }):
		return errors.New("a bucket is out of range")
	case r.Pause != nil && !spansValid(r.Pause.For):
		return errors.New("its pause is out of range")
	}
	return errors.Join(r.Policy.Validate(), r.Memory.validate())
}

// Holder finds a holder by its id, or returns nil.
func (r *Record) Holder(id string) *Holder {
	if i := slices.IndexFunc(r.Holders, func(h Holder) bool { return h.ID == id }); i >= 0 {
		return &r.Holders[i]
	}
	return nil
}

// Occupied reports whether anyone holds the key or waits for it.
func (r *Record) Occupied() bool { return len(r.Holders)+len(r.Waiters) > 0 }

// PID is the command's, once that is known, and until then guard's.
func (h Holder) PID() int { return cmp.Or(h.Command.PID, h.Guard.PID) }

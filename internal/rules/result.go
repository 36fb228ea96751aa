package rules

import (
	"cmp"
	"time"
)

// Outcome is how a call ended.
type Outcome string

// The outcomes, as hooks and JSON spell them. Errored is a command that could not be started.
const (
	Succeeded Outcome = "succeeded"
	Failed    Outcome = "failed"
	TimedOut  Outcome = "timeout"
	Rejected  Outcome = "rejected"
	Errored   Outcome = "error"
	// Superseded was stopped by --cancel-in-progress, and Ended is a hold that was never released.
	// Neither is a success or a failure.
	Superseded Outcome = "superseded"
	Ended      Outcome = "ended"
	// Skipped is a call that --skip-on let off, at a refusal or by its command's status. It too is neither.
	Skipped Outcome = "skipped"
	// Cancelled is a job that was withdrawn before it started, and Expired one that could not start in time.
	Cancelled Outcome = "cancelled"
	Expired   Outcome = "expired"
)

// IsFailure reports whether the outcome counts as a failed run.
func (o Outcome) IsFailure() bool {
	return o == Failed || o == TimedOut || o == Errored || o == Expired
}

// HasRun reports whether a command was started.
func (o Outcome) HasRun() bool {
	return o != Rejected && o != Errored && o != Cancelled && o != Expired
}

// The reasons of runs that did not end by themselves. The reason of a refusal is the rule that made it.
const (
	// ReasonUnseen is a run that was found dead.
	ReasonUnseen Reason = "interrupted"
	// ReasonLost is a run that was stopped because its lease could not be kept.
	ReasonLost Reason = "lease"
	// ReasonCancelled was stopped by guard cancel.
	ReasonCancelled Reason = "cancelled"
	// ReasonTerminated is a command that ended as if it had succeeded, after guard was sent TERM.
	ReasonTerminated Reason = "terminated"
	// ReasonHook is a success whose --on-success hook then failed. Its status and its period stand, but its key is failing.
	ReasonHook Reason = "hook"
	// ReasonNotStarted is a command that was not found, or could not be given what it needs.
	ReasonNotStarted Reason = "start"
	// ReasonPrerequisite is a job that was to run after another, which did not succeed.
	ReasonPrerequisite Reason = "prerequisite"
	// ReasonReplaced is a job whose place a later one took.
	ReasonReplaced Reason = "replaced"
)

// The exit statuses that are guard's own.
const (
	StatusRefused  = 75
	StatusTimedOut = 124
	StatusFault    = 125
)

// Result is how a run or a job ended. A key's record, its history and a job's record all hold this.
type Result struct {
	ID         string    `json:"id,omitempty"`
	StartedAt  time.Time `json:"at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	// Took is set if the clock was changed during the run, so that those two do not tell how long it took.
	Took time.Duration `json:"took_ns,omitempty"`
	// Outcome is empty until the run has ended.
	Outcome Outcome `json:"outcome,omitempty"`
	// Reason is set if it did not end by itself, and Detail says in words what the other fields cannot.
	Reason Reason `json:"reason,omitempty"`
	Detail string `json:"detail,omitempty"`
	// ExitCode is nil when nothing ran, or nobody saw the end.
	ExitCode *int `json:"exit_code,omitempty"`
	// Attempts counts those that started.
	Attempts int `json:"attempts,omitempty"`
	// CutShort is set if it died unseen, or was interrupted or cancelled.
	CutShort bool   `json:"cut_short,omitempty"`
	Host     string `json:"host,omitempty"`
	// Job is set if the run is a job.
	Job string `json:"job,omitempty"`
}

// Elapsed is how long the run took.
func (r Result) Elapsed() time.Duration { return cmp.Or(r.Took, r.FinishedAt.Sub(r.StartedAt)) }

// HasFailed reports whether the result makes its key failing.
func (r Result) HasFailed() bool { return r.Outcome.IsFailure() || r.Reason == ReasonHook }

// Code is the exit code, or 0 if there is none.
func (r Result) Code() int {
	if r.ExitCode == nil {
		return 0
	}
	return *r.ExitCode
}

// WasStopped reports whether a cancel or a newer call ended the run, or kept the job from starting.
func (r Result) WasStopped() bool {
	return r.Reason == ReasonCancelled || r.Outcome == Superseded || r.Outcome == Cancelled
}

// Status is what guard exits with, whether it made the run or waited for it.
// A run that was stopped must not pass for a success, even if its command exited 0.
func (r Result) Status() int {
	switch {
	case r.Outcome == Succeeded || r.Outcome == Ended || r.Outcome == Skipped:
		return 0
	case r.Code() != 0:
		return r.Code()
	case r.WasStopped() || r.Outcome == Expired || r.Reason == ReasonPrerequisite || r.Reason == ReasonTerminated:
		return StatusRefused
	case r.Outcome.IsFailure():
		return StatusFault
	}
	return 0
}

package rules

import (
	"errors"
	"slices"
	"time"

	"guard/internal/text"
	"guard/internal/window"
)

// Record is the facts about one key.
type Record struct {
	Version int    `json:"version"`
	Key     string `json:"key"`
	// Policy is that of the latest call, by which status judges.
	Policy Policy `json:"policy"`
	// LockFile and MoreLockFiles are that call's.
	LockFile      text.Raw   `json:"lock_file,omitempty"`
	MoreLockFiles []text.Raw `json:"more_lock_files,omitempty"`
	// Dir is where the last run of a derived key was started.
	Dir    text.Raw `json:"dir,omitempty"`
	Memory Memory   `json:"memory,omitzero"`

	Holders []Holder `json:"holders,omitempty"`
	// Waiters are the tickets in line, first come first.
	Waiters []string `json:"waiters,omitempty"`
	Held    *Held    `json:"held,omitempty"`
	// MultiKey are the waiters that wait for further keys too.
	MultiKey []string `json:"multi_key,omitempty"`
	// Aside are those of them that another key holds back. They keep their places, and delay nobody.
	Aside []string `json:"aside,omitempty"`
	// Successor is the waiter that is stopping a run in order to take its place.
	Successor string       `json:"successor,omitempty"`
	Pause     *Pause       `json:"pause,omitempty"`
	Expected  *Expectation `json:"expected,omitempty"`
	// Logs are oldest first.
	Logs []LoggedRun `json:"logs,omitempty"`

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
	window.Starts
}

// Held says what holds back the first in line, where the others cannot see that for themselves.
type Held struct {
	Ticket string `json:"ticket"`
	// Until is when its timed rules on this key will let it go.
	Until time.Time `json:"until,omitzero"`
	// By are the runs that it waits for on its other keys.
	By []Holder `json:"by,omitempty"`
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
	// Superseded was stopped by --cancel-in-progress, and Ended is a hold that was never released.
	// Neither is a success or a failure.
	Superseded Outcome = "superseded"
	Ended      Outcome = "ended"
)

// IsFailure reports whether the outcome counts as a failed run.
func (o Outcome) IsFailure() bool { return o == Failed || o == TimedOut || o == Errored }

// Result is how a run ended.
type Result struct {
	ID      string  `json:"id,omitempty"`
	Outcome Outcome `json:"outcome"`
	// ExitCode is nil when nobody saw the end.
	ExitCode   *int      `json:"exit_code,omitempty"`
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at"`
	// CutShort is set if it died unseen, or was interrupted or cancelled.
	CutShort bool `json:"cut_short,omitempty"`
}

// LowestVersion is the oldest format that holds the record's facts. An older guard refuses a later one, and so cannot misjudge it.
func (r *Record) LowestVersion() int {
	usesMore := r.Policy.NeedsNewFormat() || r.Memory.needsNewFormat() || r.Weighted() ||
		r.Expected != nil || len(r.Logs) > 0 || len(r.Aside) > 0 ||
		slices.ContainsFunc(r.Holders, func(h Holder) bool { return len(h.Slots) > 1 || h.Logged || h.Section })
	if usesMore {
		return 2
	}
	return 1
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
	case !r.Starts.Valid(): //nolint:staticcheck // It concerns the starts, not the whole record.
		return errors.New("its list of starts is garbled")
	case slices.ContainsFunc(r.Buckets, func(b window.Bucket) bool { return !bucketValid(b) }):
		return errors.New("a bucket is out of range")
	case r.Pause != nil && !r.Pause.isValid() || r.Expected != nil && !spansValid(r.Expected.Every):
		return errors.New("its pause or its expectation is out of range")
	}
	return errors.Join(r.Policy.Validate(), r.Memory.validate())
}

// LockFiles are those of the latest call.
func (r *Record) LockFiles() []text.Raw {
	if r.LockFile == "" {
		return nil
	}
	return append([]text.Raw{r.LockFile}, r.MoreLockFiles...)
}

// SetLockFiles notes a call's lock files. Format 1 has a field for only one.
func (r *Record) SetLockFiles(paths []text.Raw) {
	r.LockFile, r.MoreLockFiles = "", nil
	if len(paths) > 0 {
		r.LockFile, r.MoreLockFiles = paths[0], paths[1:]
	}
}

// Occupied reports whether anyone holds the key or waits for it.
func (r *Record) Occupied() bool { return len(r.Holders)+len(r.Waiters) > 0 }

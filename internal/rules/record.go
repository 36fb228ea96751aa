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
	// LockFiles and AndKeys are that call's.
	LockFiles []text.Raw   `json:"lock_files,omitempty"`
	AndKeys   []FurtherKey `json:"and_keys,omitempty"`
	// Origin is that of the last run of a derived key.
	Origin
	// IsContested is set once a second command has had the same derived key. That one uses a longer key for as long as this record lasts.
	IsContested bool   `json:"contested,omitempty"`
	Memory      Memory `json:"memory,omitzero"`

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
	Failures int `json:"failures,omitempty"`
	// Recovered is the number of failures in a row that the last success ended. The next failure clears it.
	Recovered int    `json:"recovered,omitempty"`
	Totals    Totals `json:"totals"`
	Alerts    Alerts `json:"alerts,omitzero"`
	// UsedAt is the last start, end, pause or resume. A refusal does not move it.
	UsedAt time.Time `json:"used_at"`
	// ResetAt is the last guard reset. No run that began before it is shared after it.
	ResetAt time.Time `json:"reset_at,omitzero"`
	// WasDamaged is set from the time that a damaged record is set aside until guard reset.
	WasDamaged bool `json:"was_damaged,omitempty"`
	// Fence is that of the latest run.
	Fence int64 `json:"fence,omitempty"`

	Spent
}

// FurtherKey is what a call asked of another key than its own.
type FurtherKey struct {
	Key    string `json:"key"`
	Policy Policy `json:"policy"`
	Cost   int    `json:"cost,omitempty"`
	Slots  int    `json:"slots,omitempty"`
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
	for _, further := range r.AndKeys {
		if err := further.Policy.Validate(); err != nil {
			return err
		}
	}
	return errors.Join(r.Policy.Validate(), r.Memory.validate())
}

// PrecedesReset reports whether a run that began at that time may have read what a later guard reset was meant to clear.
func (r *Record) PrecedesReset(startedAt time.Time) bool { return startedAt.Before(r.ResetAt) }

// Occupied reports whether anyone holds the key or waits for it.
func (r *Record) Occupied() bool { return len(r.Holders)+len(r.Waiters) > 0 }

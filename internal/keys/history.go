package keys

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

// The reasons of runs that did not end by themselves.
const (
	// ReasonUnseen is a run that was found dead.
	ReasonUnseen = "interrupted"
	// ReasonLost is a run that was stopped because its lease could not be kept.
	ReasonLost = "lease"
	// ReasonCancelled was stopped by guard cancel.
	ReasonCancelled = "cancelled"
	// ReasonNotStarted is a command that was not found, or not executable.
	ReasonNotStarted = "start"
)

// Result is how a run ended.
type Result struct {
	Outcome rules.Outcome
	// Reason is set if it did not end by itself.
	Reason string
	// ExitCode is nil when nobody saw the end.
	ExitCode *int
	Attempts int
}

// Entry is a run, or a row of like refusals.
type Entry struct {
	At         time.Time     `json:"at"`
	FinishedAt time.Time     `json:"finished_at,omitzero"`
	Outcome    rules.Outcome `json:"outcome"`
	Reason     string        `json:"reason,omitempty"`
	ExitCode   *int          `json:"exit_code,omitempty"`
	Attempts   int           `json:"attempts,omitempty"`
	Host       string        `json:"host,omitempty"`
	Job        string        `json:"job,omitempty"`
	// HolderPID is the run that made a refusal busy. Host is then that run's.
	HolderPID int `json:"holder_pid,omitempty"`
	// LockFile is set when it was --lock-file that made a refusal busy.
	LockFile bool `json:"lock_file,omitempty"`

	Count  int       `json:"-"`
	LastAt time.Time `json:"-"`
}

func (tx *transaction) log(log state.Log, row string, entry Entry) {
	if data, err := json.Marshal(entry); err == nil {
		tx.change.Events = append(tx.change.Events, state.Event{Log: log, Row: row, Data: data})
	}
}

// end records a run's result, and adds it to the history.
func (tx *transaction) end(holder rules.Holder, result Result) {
	startedAt := holder.StartedAt
	if startedAt.IsZero() || startedAt.After(tx.now) {
		startedAt = tx.now
	}
	tx.End(rules.Result{Outcome: result.Outcome, ExitCode: result.ExitCode, StartedAt: startedAt, FinishedAt: tx.now})
	tx.log(state.RunLog, "", Entry{
		At: startedAt, FinishedAt: tx.now, Outcome: result.Outcome, Reason: result.Reason, ExitCode: result.ExitCode,
		Attempts: result.Attempts, Host: holder.Host, Job: holder.Job,
	})
}

// refuse adds a refusal to the history. Those with one reason and no run between them form a row.
func (tx *transaction) refuse(v Verdict) {
	entry := Entry{At: tx.now, Outcome: rules.Rejected, Reason: string(v.Reason), LockFile: v.LockFile != ""}
	if v.Reason == rules.Busy && len(v.Blockers) > 0 {
		entry.Host, entry.HolderPID = v.Blockers[0].Host, v.Blockers[0].PID()
	}
	tx.log(state.RefusalLog, entry.Reason+"-"+strconv.Itoa(tx.Totals.Admitted), entry)
}

// History lists a key's ended runs and its refusals, oldest first.
func (k Keys) History(ctx context.Context, key string) ([]Entry, error) {
	tx, err := k.read(ctx, key)
	if err == nil {
		err = tx.mustExist()
	}
	if err != nil {
		return nil, err
	}
	// Runs that have died unseen are not in the log until the key's next call.
	events := tx.change.Events
	for _, log := range []state.Log{state.RunLog, state.RefusalLog} {
		logged, err := k.Store.Events(ctx, keyRef(key), log)
		if err != nil {
			return nil, err
		}
		events = append(events, logged...)
	}
	entries := make([]Entry, 0, len(events))
	for _, event := range events {
		entry := Entry{Count: max(event.Count, 1), LastAt: event.LastAt}
		if json.Unmarshal(event.Data, &entry) == nil {
			entries = append(entries, entry)
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return a.At.Compare(b.At) })
	return entries, nil
}

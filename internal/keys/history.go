package keys

import (
	"cmp"
	"context"
	"encoding/json"
	"iter"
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
	Outcome rules.Outcome `json:"outcome"`
	// Reason is set if it did not end by itself.
	Reason string `json:"reason,omitempty"`
	// ExitCode is nil when nobody saw the end.
	ExitCode *int `json:"exit_code,omitempty"`
	Attempts int  `json:"attempts,omitempty"`
	// Interrupted is set if someone ended it with a signal.
	Interrupted bool `json:"interrupted,omitempty"`
	// Kept is what its log holds, if it has one.
	Kept rules.Kept `json:"kept,omitzero"`
}

// Row is a run, or a row of like refusals.
type Row struct {
	ID         string        `json:"id,omitempty"`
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

	// OtherKey is set when it was another of the call's keys that refused it.
	OtherKey bool `json:"other_key,omitempty"`

	Key string `json:"-"`
	// Logged is set while the key still has the run's log.
	Logged bool      `json:"-"`
	Count  int       `json:"-"`
	LastAt time.Time `json:"-"`
}

func (tx *transaction) log(event state.Event, entry Row) {
	var err error
	if event.Data, err = json.Marshal(entry); err == nil {
		tx.change.Events = append(tx.change.Events, event)
	}
}

// end records a run's result, and adds it to the history.
func (tx *transaction) end(holder rules.Holder, result Result) {
	startedAt := holder.StartedAt
	if startedAt.IsZero() || startedAt.After(tx.now) {
		startedAt = tx.now
	}
	cutShort := result.Interrupted || slices.Contains([]string{ReasonUnseen, ReasonLost, ReasonCancelled}, result.Reason)
	ended := rules.Result{ID: holder.ID, Outcome: result.Outcome, ExitCode: result.ExitCode, StartedAt: startedAt, FinishedAt: tx.now, CutShort: cutShort}
	tx.End(ended)
	if holder.Logged && result.Outcome != rules.Errored {
		for _, id := range tx.AddLog(rules.LoggedRun{Result: ended, Kept: result.Kept}) {
			tx.change.DropOutputs = append(tx.change.DropOutputs, OutputsOf(tx.Key, id).names()...)
		}
	} else {
		tx.dropLog(holder)
	}
	tx.log(state.Event{Log: state.RunLog}, Row{
		ID: holder.ID, At: startedAt, FinishedAt: tx.now, Outcome: result.Outcome, Reason: result.Reason, ExitCode: result.ExitCode,
		Attempts: result.Attempts, Host: holder.Host, Job: holder.Job,
	})
}

// dropLog is for a run that started nothing.
func (tx *transaction) dropLog(holder rules.Holder) {
	if holder.Logged {
		tx.change.DropOutputs = append(tx.change.DropOutputs, OutputsOf(tx.Key, holder.ID).names()...)
	}
}

// refuse adds a refusal to the history of the call's own key, and of the key that refused it.
// Refusals with one reason and no run between them form a row.
func refuse(txs []*transaction, v Verdict) {
	for i, tx := range txs {
		entry := Row{At: tx.now, Outcome: rules.Rejected, Reason: string(v.Reason), LockFile: v.LockFile != "", OtherKey: tx.Key != v.Record.Key}
		if len(v.Blockers) > 0 {
			entry.Host, entry.HolderPID = v.Blockers[0].Host, v.Blockers[0].PID()
		}
		if i == 0 || !entry.OtherKey {
			tx.log(state.Event{Log: state.RefusalLog, Row: entry.Reason + "-" + strconv.Itoa(tx.Totals.Admitted), Tally: entry.Reason}, entry)
		}
	}
}

// Filter picks entries from a history. The zero Filter picks them all.
type Filter struct {
	// Since leaves out what ended longer ago than this.
	Since time.Duration
	// Failed leaves out all but failed runs.
	Failed bool
	// Last leaves out all but the newest so many.
	Last int
}

func (f Filter) matches(entry Row, now time.Time) bool {
	ended := cmp.Or(entry.FinishedAt, entry.LastAt)
	return (f.Since == 0 || now.Sub(ended) <= f.Since) && (!f.Failed || entry.Outcome.IsFailure())
}

// trim puts entries in order, and keeps the newest. It takes pointers, as a growing slice of whole entries would double the memory of a long listing.
func (f Filter) trim(entries []*Row) []*Row {
	slices.SortStableFunc(entries, func(a, b *Row) int { return a.At.Compare(b.At) })
	if f.Last > 0 && len(entries) > f.Last {
		return slices.Delete(entries, 0, len(entries)-f.Last)
	}
	return entries
}

func appendCopies(to []*Row, entries []Row) []*Row {
	for _, entry := range entries {
		to = append(to, &entry)
	}
	return to
}

func valuesOf(entries []*Row) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for _, entry := range entries {
			if !yield(*entry) {
				return
			}
		}
	}
}

// History lists a key's ended runs and its refusals, oldest first.
func (k Keys) History(ctx context.Context, key string, filter Filter) ([]Row, error) {
	tx, err := k.readOne(ctx, key)
	if err == nil {
		err = tx.mustExist()
	}
	if err != nil {
		return nil, err
	}
	var events []state.Event
	for _, log := range []state.EventLog{state.RunLog, state.RefusalLog} {
		logged, err := k.Store.Events(ctx, keyRef(key), log)
		if err != nil {
			return nil, err
		}
		events = append(events, logged...)
	}
	entries := appendCopies(nil, tx.appendEntries(nil, events, filter))
	return slices.Collect(valuesOf(filter.trim(entries))), nil
}

// HistoryOfAll is History across all keys. Its memory grows only with the entries that it returns.
func (k Keys) HistoryOfAll(ctx context.Context, filter Filter) (iter.Seq[Row], error) {
	var entries []*Row
	var since time.Time
	if filter.Since > 0 {
		now, err := k.Store.Now(ctx)
		if err != nil {
			return nil, err
		}
		since = now.Add(-filter.Since)
	}
	err := k.Store.EachWithEvents(ctx, state.Keys, since, func(snapshot state.Snapshot, events []state.Event) error {
		tx, err := begin(snapshot, "")
		if err == nil {
			err = tx.damage
		}
		if err != nil {
			k.Warn(err)
			return nil
		}
		entries = appendCopies(entries, tx.appendEntries(nil, events, filter))
		if filter.Last > 0 && len(entries) > 2*filter.Last {
			entries = filter.trim(entries)
		}
		return nil
	})
	return valuesOf(filter.trim(entries)), err
}

func (tx *transaction) appendEntries(entries []Row, events []state.Event, filter Filter) []Row {
	// Runs that have died unseen are not in the log until the key's next call.
	for _, event := range slices.Concat(tx.change.Events, events) {
		entry := Row{Key: tx.Key, Count: max(event.Count, 1), LastAt: event.LastAt}
		if json.Unmarshal(event.Data, &entry) == nil && filter.matches(entry, tx.now) {
			_, entry.Logged = tx.LastLog(func(log rules.LoggedRun) bool { return log.ID == entry.ID })
			entries = append(entries, entry)
		}
	}
	return entries
}

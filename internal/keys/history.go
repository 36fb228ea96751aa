package keys

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

// Row is a line of a key's history: a run, a job that never started, or some like refusals.
type Row struct {
	rules.Result
	// HolderPID is the run that made a refusal busy. Host is then that run's.
	HolderPID int `json:"holder_pid,omitempty"`
	// LockFile is set when it was --lock-file that made a refusal busy.
	LockFile bool `json:"lock_file,omitempty"`
	// OtherKey is set when it was another of the call's keys that refused it.
	OtherKey bool `json:"other_key,omitempty"`
	// Further is set when this key was an --and-key of the call.
	Further bool `json:"further,omitempty"`

	Key string `json:"-"`
	// Logged is set while the key still has the run's log.
	Logged bool      `json:"-"`
	Count  int       `json:"-"`
	LastAt time.Time `json:"-"`
}

// Duration is unknown for what never started, and for a run whose end nobody saw.
func (r Row) Duration() (duration time.Duration, known bool) {
	return r.Elapsed(), r.ExitCode != nil && r.Outcome.HasRun() && !r.FinishedAt.IsZero()
}

// maxDetail is how much of a result's Detail a key keeps.
const maxDetail = 160

// shorten keeps the end of a message, where its cause is.
func shorten(detail string, length int) string {
	if len(detail) <= length {
		return detail
	}
	return "..." + strings.ToValidUTF8(detail[len(detail)-length:], "")
}

func (tx *transaction) log(event state.Event, row Row) {
	row.Further = tx.isFurther
	event.Data, _ = json.Marshal(row)
	for length := len(row.Detail) / 2; len(event.Data) > state.MaxEventSize && length > 0; length /= 2 {
		row.Detail = shorten(row.Detail, length)
		event.Data, _ = json.Marshal(row)
	}
	tx.change.Events = append(tx.change.Events, event)
}

// clockSlack is how far the store's clock and a guard's own may differ on a run's length, before the former is taken to have been set.
const clockSlack = 2 * time.Second

// complete adds to a result what its key knows of the run.
func (tx *transaction) complete(holder rules.Holder, result rules.Result) rules.Result {
	result.ID, result.Job, result.Host, result.Detail = holder.RunID(), holder.Job, holder.Host, shorten(result.Detail, maxDetail)
	result.StartedAt, result.FinishedAt = holder.StartedAt, cmp.Or(result.FinishedAt, tx.now)
	if result.StartedAt.IsZero() || result.StartedAt.After(tx.now) {
		result.StartedAt = tx.now
	}
	result.CutShort = result.CutShort || slices.Contains([]rules.Reason{rules.ReasonUnseen, rules.ReasonLost, rules.ReasonCancelled}, result.Reason)
	if (result.FinishedAt.Sub(result.StartedAt) - result.Took).Abs() < clockSlack {
		result.Took = 0
	}
	return result
}

// failHook adds a row for a run whose --on-success hook has failed, which takes the place of the run's first.
func (tx *transaction) failHook(holder rules.Holder, result rules.Result) {
	result = tx.complete(holder, result)
	tx.FailHook(result)
	tx.log(state.Event{Log: state.RunLog}, Row{Result: result})
}

// end is where every ending is recorded. It adds the result to the history, and counts it for the key's health and rules.
func (tx *transaction) end(holder rules.Holder, result rules.Result, kept rules.Kept) {
	result = tx.complete(holder, result)
	switch {
	case result.Outcome == rules.Cancelled:
		// It goes with the refusals, so that cancelling a thousand jobs pushes out no run.
		tx.log(state.Event{Log: state.RefusalLog}, Row{Result: result})
		return
	case result.ID == "" || tx.Last == nil || tx.Last.ID != result.ID || result.Outcome.HasRun():
		// A job that never started may be recorded again after a crash, and must count once.
		tx.End(result)
	}
	if holder.Logged && result.Outcome.HasRun() {
		for _, id := range tx.AddLog(rules.LoggedRun{Result: result, Kept: kept, Call: holder.Call}) {
			tx.change.DropOutputs = append(tx.change.DropOutputs, OutputsOf(tx.Key, id).names()...)
		}
	} else {
		tx.dropLog(holder)
	}
	tx.log(state.Event{Log: state.RunLog}, Row{Result: result})
}

// dropLog is for a run that started nothing.
func (tx *transaction) dropLog(holder rules.Holder) {
	if holder.Logged {
		tx.change.DropOutputs = append(tx.change.DropOutputs, OutputsOf(tx.Key, holder.ID).names()...)
	}
}

// Row is a refusal as the history of one of the call's keys shows it.
func (v Verdict) Row(key string) Row {
	row := Row{Result: rules.Result{StartedAt: v.Now, Outcome: rules.Rejected, Reason: cmp.Or(v.Skipped, v.Reason)}, LockFile: v.LockFile != "", OtherKey: key != v.Record.Key}
	if len(v.Blockers) > 0 && row.Reason == rules.Busy {
		row.Host, row.HolderPID = v.Blockers[0].Host, v.Blockers[0].PID()
	}
	return row
}

// refuse adds a refusal to the history of the call's own key, and of the key that refused it.
// Refusals with one reason and no run between them form a row, but that of a job has a row to itself.
func refuse(txs []*transaction, v Verdict, job string) {
	for i, tx := range txs {
		row := v.Row(tx.Key)
		row.ID, row.Job = job, job
		if i == 0 || !row.OtherKey {
			tx.log(state.Event{Log: state.RefusalLog, Row: cmp.Or(job, string(row.Reason)+"-"+strconv.Itoa(tx.Totals.Admitted)), Tally: string(row.Reason)}, row)
		}
	}
}

// History lists a key's ended runs and its refusals, oldest first.
func (k Keys) History(ctx context.Context, key string) ([]Row, error) {
	tx, err := k.readOne(ctx, key)
	if err == nil {
		err = tx.mustExist()
	}
	if err != nil {
		return nil, err
	}
	events, err := k.events(ctx, key, state.RunLog, state.RefusalLog)
	return tx.history(events), err
}

func (tx *transaction) history(events []state.Event) []Row {
	rows := tx.rows(events)
	// On files the last result is in the record a moment before it is in the history.
	if last := tx.Last; last != nil && last.ID != "" && !slices.ContainsFunc(rows, func(row Row) bool { return row.ID == last.ID }) {
		rows = append(rows, Row{Result: *last, Key: tx.Key, Count: 1})
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return a.StartedAt.Compare(b.StartedAt) })
	return rows
}

func (k Keys) events(ctx context.Context, key string, logs ...state.EventLog) (events []state.Event, err error) {
	for _, log := range logs {
		logged, err := k.Store.Events(ctx, keyRef(key), log)
		if err != nil {
			return nil, err
		}
		events = append(events, logged...)
	}
	return events, nil
}

// EachHistory gives the history of each key that is wanted, in no order of keys. It may leave out what ended before since.
func (k Keys) EachHistory(ctx context.Context, since time.Time, isWanted func(key string) bool, visit func([]Row)) error {
	return k.Store.EachWithEvents(ctx, state.Keys, since, func(snapshot state.Snapshot, events []state.Event) error {
		tx, err := begin(snapshot, "")
		if err == nil {
			err = tx.damage
		}
		if err != nil {
			k.Warn(err)
		} else if isWanted(tx.Key) {
			visit(tx.history(events))
		}
		return nil
	})
}

// rows gives a run or a job one row, its last. There are more only if its hook failed, if a crash made someone record its end again,
// or if a runner died between taking a slot and starting the job.
func (tx *transaction) rows(events []state.Event) (rows []Row) {
	rowOf := map[string]int{}
	// Runs that have died unseen are not in the log until the key's next call.
	for _, event := range slices.Concat(events, tx.change.Events) {
		row := Row{Key: tx.Key, Count: max(event.Count, 1), LastAt: event.LastAt}
		if json.Unmarshal(event.Data, &row) != nil {
			continue
		}
		_, row.Logged = tx.LastLog(func(log rules.LoggedRun) bool { return log.ID == row.ID })
		id := cmp.Or(row.Job, row.ID)
		if i, isKnown := rowOf[id]; !isKnown || id == "" {
			rowOf[id], rows = len(rows), append(rows, row)
		} else if !row.StartedAt.Before(rows[i].StartedAt) {
			rows[i] = row
		}
	}
	return rows
}

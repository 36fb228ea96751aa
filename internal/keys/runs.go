package keys

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

// ErrNoRun is the answer about a run that no record or history names.
var ErrNoRun = errors.New("no such run")

// A run's id starts with a few characters that depend on its key. A search for it then reads the history of hardly any other key.
const (
	runIDLength = 14
	keyMarkSize = 3
)

func keyMark(key string) string {
	sum := sha256.Sum256([]byte(key))
	return state.IDFrom(sum[:keyMarkSize])
}

// NewRunID returns an id for a run of that key.
func NewRunID(key string) string { return keyMark(key) + state.NewID(runIDLength-keyMarkSize) }

// Outputs are where a logged run's output is kept.
type Outputs struct {
	// Log has stdout and stderr together, Stdout that stream alone, and About the command line and the directory.
	Log, Stdout, About state.Output
}

// OutputsOf names the outputs of a run.
func OutputsOf(key, id string) Outputs {
	named := func(suffix string) state.Output { return state.Output{Ref: keyRef(key), Name: id + suffix} }
	return Outputs{Log: named(""), Stdout: named("-stdout"), About: named("-about")}
}

func (o Outputs) names() []string { return []string{o.Log.Name, o.Stdout.Name, o.About.Name} }

// Run is a run of a key, under way or ended.
type Run struct {
	// Result has the run's id, and an outcome once it has ended.
	rules.Result
	Key string
	// Holder is set while it has its slot.
	Holder *rules.Holder
	// Log is set if it has ended and the key still has its log.
	Log *rules.LoggedRun
	// PrecedesReset is set if it began before the key's last reset.
	PrecedesReset bool
	// ForgetAfter is how long the key outlasts its last run.
	ForgetAfter time.Duration
}

// RunOf is the run of one of a record's holders.
func RunOf(record *rules.Record, holder rules.Holder) Run {
	result := rules.Result{ID: holder.RunID(), Job: holder.Job, Host: holder.Host, StartedAt: holder.StartedAt}
	return Run{Result: result, Key: record.Key, Holder: &holder, ForgetAfter: record.Policy.ForgetAfter}
}

// IsOnFurtherKey reports whether Key may be an --and-key of the run. Its log is then with its own key.
func (r Run) IsOnFurtherKey() bool { return r.Job == "" && !strings.HasPrefix(r.ID, keyMark(r.Key)) }

// IsLogged reports whether the run has a log of its own.
func (r Run) IsLogged() bool { return r.Log != nil || r.Holder != nil && r.Holder.Logged }

// LeftResult reports whether an ended run ran its course, so that its result is worth sharing.
func (r Run) LeftResult() bool {
	ran := r.Outcome == rules.Succeeded || r.Outcome == rules.Failed || r.Outcome == rules.TimedOut
	return ran && (r.Reason == "" || r.Reason == rules.ReasonHook) && !r.CutShort && !r.PrecedesReset
}

// FindRun searches all keys for a run.
func (k Keys) FindRun(ctx context.Context, id string) (Run, error) {
	if len(id) != runIDLength || !state.ValidID(id) {
		return Run{}, ErrNoRun
	}
	var candidates []string
	err := k.Store.Each(ctx, state.Keys, func(snapshot state.Snapshot) error {
		// Another key's fault is no reason to give up the search.
		if tx, err := begin(snapshot, ""); err == nil && tx.damage == nil && strings.HasPrefix(id, keyMark(tx.Key)) {
			candidates = append(candidates, tx.Key)
		}
		return nil
	})
	for _, key := range candidates {
		if run, err := k.Run(ctx, key, id); !errors.Is(err, ErrNoRun) {
			return run, err
		}
	}
	return Run{}, cmp.Or(err, ErrNoRun)
}

// Run looks up one of a key's runs or jobs.
func (k Keys) Run(ctx context.Context, key, id string) (Run, error) {
	return k.findRun(ctx, key, func(r rules.Result) bool { return r.ID == id || r.Job == id }, state.RunLog, state.RefusalLog)
}

// LatestRun finds the newest run under way, or else the one that ended last. With failed, it finds the last that failed.
func (k Keys) LatestRun(ctx context.Context, key string, failed bool) (Run, error) {
	return k.findRun(ctx, key, func(r rules.Result) bool { return !failed || r.Outcome.IsFailure() }, state.RunLog)
}

func (k Keys) findRun(ctx context.Context, key string, matches func(rules.Result) bool, logs ...state.EventLog) (Run, error) {
	tx, err := k.readOne(ctx, key)
	if err != nil {
		return Run{}, err
	}
	run := Run{Key: key, ForgetAfter: tx.Policy.ForgetAfter}
	for _, holder := range tx.Holders {
		if held := RunOf(&tx.Record, holder); matches(held.Result) {
			run = held
		}
	}
	if run.Holder != nil && !run.Holder.Ended {
		return run, nil
	}
	events, err := k.events(ctx, key, logs...)
	if err != nil {
		return Run{}, err
	}
	for _, row := range slices.Concat(tx.recordedRows(), tx.rows(events)) {
		isLatest := !cmp.Or(row.FinishedAt, row.StartedAt).Before(run.FinishedAt)
		if isLatest && matches(row.Result) && (run.Holder == nil || row.ID == run.ID) {
			run.Result = row.Result
		}
	}
	if run.Holder == nil && run.Outcome == "" {
		return Run{}, ErrNoRun
	}
	if log, found := tx.LastLog(func(log rules.LoggedRun) bool { return log.ID == run.ID }); found {
		run.Log = &log
	}
	run.PrecedesReset = tx.PrecedesReset(run.StartedAt)
	return run, nil
}

// recordedRows stand in for rows that the history lacks. A key keeps its last failed log for longer than that run's row.
// And on files the last result is in the record a moment before it is in the history, which a full disk keeps it out of.
func (tx *transaction) recordedRows() (rows []Row) {
	if tx.Last != nil {
		rows = append(rows, Row{Result: *tx.Last})
	}
	for _, log := range tx.Logs {
		rows = append(rows, Row{Result: log.Result})
	}
	return rows
}

// Await blocks until a run has left its key, and returns it as it ended. It waits out an outage of the store,
// and enforces the timeout of a run whose guard has died.
// The error is ErrNoRun if the key has gone, and the result with it.
func (k Keys) Await(ctx context.Context, key, id string) (Run, error) {
	for warned := false; ctx.Err() == nil; {
		run, err := k.Run(ctx, key, id)
		switch {
		case errors.Is(err, state.ErrUnavailable):
			if !warned {
				k.Warn(fmt.Errorf("%w; still waiting for key %q", err, key))
			}
			warned = true
			Sleep(ctx, outagePause)
		case err != nil || run.Holder == nil:
			return run, err
		case k.isOverdueOrphan(*run.Holder, time.Now()):
			timeOut := func(holder *rules.Holder, now time.Time) { holder.AskToStop(rules.StopTimedOut, now) }
			if err := k.untilGone(ctx, key, run.Holder.ID, timeOut); err != nil {
				return Run{}, err
			}
		default:
			k.watchHolder(ctx, key, *run.Holder)
		}
	}
	return Run{}, context.Cause(ctx)
}

// watchHolder blocks until a holder may have left. It also returns after the holder's deadline, since its guard may have died.
func (k Keys) watchHolder(ctx context.Context, key string, holder rules.Holder) {
	if k.mayOutliveTimeout(holder) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(time.Until(holder.Deadline), recheckEvery))
		defer cancel()
	}
	k.watch(ctx, key, holder)
}

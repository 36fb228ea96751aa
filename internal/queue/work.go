package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"guard/internal/guard"
	"guard/internal/keys"
	"guard/internal/rules"
	"guard/internal/state"
)

// Work is a run, started or not, as logs, wait and cancel see it.
type Work struct {
	keys.Run
	// job is set if this user's queue has the run's record.
	job *Job
}

func (j *Job) asWork() Work {
	run := keys.Run{Result: j.Result, Key: j.Spec.Call.Key}
	run.ID, run.Job = j.Spec.ID, j.Spec.ID
	if j.IsUnderWay() {
		run.Holder = &rules.Holder{ID: j.Run.ID, Guard: j.Run.Guard}
	}
	return Work{Run: run, job: j}
}

// Name is how a message calls the work.
func (w Work) Name() string {
	if w.Job != "" {
		return "job " + w.Job
	}
	return fmt.Sprintf("run %s of key %q", w.ID, w.Key)
}

// ErrNoLog is work of which no output is kept.
var ErrNoLog = errors.New("no log")

// FindID finds the job or run that has an id, in any letter case. Its error is ErrNoJob if there is none.
func (q Queue) FindID(ctx context.Context, word string) (Work, error) {
	id := strings.ToLower(strings.TrimSpace(word))
	if job, err := q.Get(ctx, id); err == nil {
		return job.asWork(), nil
	} else if !errors.Is(err, ErrNoJob) {
		return Work{}, err
	}
	run, err := q.Keys().FindRun(ctx, id)
	if errors.Is(err, keys.ErrNoRun) {
		return Work{}, ErrNoJob
	}
	return q.workOf(ctx, run), err
}

func (q Queue) workOf(ctx context.Context, run keys.Run) Work {
	if run.Job != "" {
		// The job may be another user's, or have been pruned. If it is still pending, its runner may yet give the slot back.
		if job, err := q.Get(ctx, run.Job); err == nil && job.State() != Pending {
			return job.asWork()
		}
	}
	return Work{Run: run}
}

// Scope is how much of a key's work a command is about.
type Scope int

// Each scope includes those before it.
const (
	OnlyRuns Scope = iota
	WithPending
	WithUnreported
)

// WorkOf lists the work of a key: its runs, and then its jobs in order. An empty key stands for all.
// Its error is keys.ErrNoKey for a key with neither a record nor a job.
func (q Queue) WorkOf(ctx context.Context, key string, scope Scope) (all []Work, err error) {
	// Jobs are read first: one that starts meanwhile is then seen twice, and not missed.
	jobs, err := q.jobsIn(ctx, key, scope)
	if err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for _, job := range jobs {
		seen[job.Spec.ID] = true
	}
	addRuns := func(status keys.Status) error {
		for _, holder := range status.Record.Holders {
			if !seen[holder.RunID()] {
				seen[holder.RunID()], all = true, append(all, q.workOf(ctx, keys.RunOf(status.Record, holder)))
			}
		}
		return nil
	}
	if key == "" {
		err = q.Keys().Each(ctx, addRuns)
	} else if status, statusErr := q.Keys().Status(ctx, key); statusErr == nil {
		err = addRuns(status)
	} else if !errors.Is(statusErr, keys.ErrNoKey) || len(jobs) == 0 {
		err = statusErr
	}
	for _, job := range jobs {
		all = append(all, job.asWork())
	}
	return all, err
}

func (q Queue) jobsIn(ctx context.Context, key string, scope Scope) (jobs []*Job, err error) {
	seen := map[string]bool{}
	add := func(job *Job, _ time.Time) {
		if !seen[job.Spec.ID] && (!job.Ended() || job.OwesHooks || scope == WithUnreported && job.Unreported) {
			seen[job.Spec.ID], jobs = true, append(jobs, job)
		}
	}
	switch {
	case scope == OnlyRuns:
	case key == "":
		err = q.Each(ctx, add)
	default:
		// A job that fails meanwhile moves from the first list to the second.
		if err = q.eachOfKey(ctx, key, add); err != nil || scope != WithUnreported {
			break
		}
		var ids []string
		var failed []*Job
		if ids, err = q.Store.Listed(ctx, failedList(key)); err == nil {
			failed, err = q.readListed(ctx, failedList(key), ids)
		}
		for _, job := range failed {
			add(job, time.Time{})
		}
	}
	slices.SortFunc(jobs, compareJobs)
	return jobs, err
}

// EnclosesCaller reports whether this process is part of the work, and so could never see it end.
func (w Work) EnclosesCaller() bool {
	return w.Holder != nil && guard.InsideOf(os.Environ())(*w.Holder)
}

// HasCallerAsHook reports whether this process is part of the work's hook. The command has then ended already.
func (w Work) HasCallerAsHook() bool { return guard.InHook(os.Environ()) && w.EnclosesCaller() }

// Latest finds the run of a key that is under way, else the one that ended or failed last, else its next job.
// For a reader who follows, a job that is due or is a debounce comes before a run that has ended.
func (q Queue) Latest(ctx context.Context, key string, failed, follows bool) (Work, error) {
	var next, soon *Job
	err := q.eachOfKey(ctx, key, func(job *Job, now time.Time) {
		if !failed && !job.Ended() {
			if next = cmp.Or(next, job); follows && (job.Replaces || !job.Due().After(now.Add(time.Millisecond))) {
				soon = cmp.Or(soon, job)
			}
		}
	})
	if err != nil {
		return Work{}, err
	}
	run, err := q.Keys().LatestRun(ctx, key, failed)
	if err == nil && run.IsOnFurtherKey() {
		if own, err := q.Keys().FindRun(ctx, run.ID); err == nil {
			run = own
		}
	}
	switch {
	case ignore(err, keys.ErrNoRun) != nil:
		return Work{}, err
	case soon != nil && run.Holder == nil:
		return soon.asWork(), nil
	case err == nil:
		if job, err := q.Get(ctx, run.Job); err == nil {
			return job.asWork(), nil
		}
		return Work{Run: run}, nil
	case next != nil:
		return next.asWork(), nil
	}
	if _, err := q.Keys().Status(ctx, key); err != nil {
		return Work{}, err
	} else if failed {
		return Work{}, fmt.Errorf("%w: key %q has no failed run", ErrNoLog, key)
	}
	return Work{}, fmt.Errorf("%w: key %q has not run", ErrNoLog, key)
}

// Output names the work's log. Its error wraps ErrNoLog, and says why there is none.
func (w Work) Output() (state.Output, error) {
	switch {
	case w.job != nil:
		return w.job.Log(), nil
	case w.IsLogged():
		return keys.OutputsOf(w.Key, w.ID).Log, nil
	case w.Job != "":
		return state.Output{}, fmt.Errorf("%w: that run of key %q was job %s, which was pruned or is another user's", ErrNoLog, w.Key, w.Job)
	case w.Reason == rules.ReasonNotStarted:
		return state.Output{}, fmt.Errorf("%w: the command of key %q could not be started, with status %d", ErrNoLog, w.Key, w.Status())
	}
	return state.Output{}, fmt.Errorf("%w is kept of that run of key %q; add --log to the call, and the key keeps its last 10 logs", ErrNoLog, w.Key)
}

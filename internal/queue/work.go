package queue

import (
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

// Work is a job or a run, which logs, wait and cancel treat alike. One of the two is set.
// A run that carries out one of this user's jobs is always given as that job.
type Work struct {
	Job *Job
	Run *keys.Run
}

// ErrNoLog is work of which no output is kept.
var ErrNoLog = errors.New("no log")

// FindID finds the job or run that has an id, in any letter case. Its error is ErrNoJob if there is none.
func (q Queue) FindID(ctx context.Context, word string) (Work, error) {
	id := strings.ToLower(strings.TrimSpace(word))
	if job, err := q.Get(ctx, id); !errors.Is(err, ErrNoJob) {
		return Work{Job: job}, err
	}
	run, err := q.Keys().FindRun(ctx, id)
	if errors.Is(err, keys.ErrNoRun) {
		return Work{}, ErrNoJob
	} else if err != nil {
		return Work{}, err
	}
	return q.workOf(ctx, run), nil
}

func (q Queue) workOf(ctx context.Context, run keys.Run) Work {
	if run.Job != "" {
		// The job may be another user's, or have been pruned.
		if job, err := q.Get(ctx, run.Job); err == nil {
			return Work{Job: job}
		}
	}
	return Work{Run: &run}
}

// Unfinished lists the runs of a key and, if asked, its pending jobs, soonest first. An empty key stands for all.
// Its error is keys.ErrNoKey for a key with neither a record nor a job.
func (q Queue) Unfinished(ctx context.Context, key string, withPending bool) (all []Work, err error) {
	// Jobs are read first: one that starts meanwhile is then seen twice, and not missed.
	var jobs []*Job
	if withPending {
		if jobs, err = q.unfinishedJobs(ctx, key); err != nil {
			return nil, err
		}
	}
	seen := map[string]bool{}
	for _, job := range jobs {
		seen[job.Spec.ID] = true
	}
	err = q.eachKey(ctx, key, func(status keys.Status) error {
		for _, holder := range status.Record.Holders {
			if seen[holder.ID] || seen[holder.Job] {
				continue
			}
			seen[holder.ID] = true
			run := keys.RunOf(status.Record, holder)
			work := q.workOf(ctx, run)
			if !withPending && work.Job != nil && work.Job.State == Pending {
				// Its runner may yet give the slot back, as under a pause, and the job then stays pending for long.
				work = Work{Run: &run}
			}
			all = append(all, work)
		}
		return nil
	})
	if errors.Is(err, keys.ErrNoKey) && (len(jobs) > 0 || q.hasHadJobs(ctx, key)) {
		err = nil
	}
	for _, job := range jobs {
		all = append(all, Work{Job: job})
	}
	return all, err
}

func (q Queue) unfinishedJobs(ctx context.Context, key string) (jobs []*Job, err error) {
	err = q.Each(ctx, func(job *Job, _ time.Time) {
		if !job.State.Ended() && (key == "" || job.Spec.Call.Key == key) {
			job.eraseSecrets()
			jobs = append(jobs, job)
		}
	})
	slices.SortFunc(jobs, compareJobs)
	return jobs, err
}

func (q Queue) eachKey(ctx context.Context, key string, visit func(keys.Status) error) error {
	if key == "" {
		return q.Keys().Each(ctx, visit)
	}
	status, err := q.Keys().Status(ctx, key)
	if err != nil {
		return err
	}
	return visit(status)
}

// hasHadJobs is quick, where a search of the jobs is not.
func (q Queue) hasHadJobs(ctx context.Context, key string) bool {
	snapshot, err := q.Store.Read(ctx, recentRef(key))
	return err == nil && snapshot.Data != nil
}

// EnclosesCaller reports whether this process is part of the work, and so could never see it end.
func (w Work) EnclosesCaller() bool {
	isInside := guard.InsideOf(os.Environ())
	if w.Job != nil {
		return w.Job.State == Running && isInside(rules.Holder{ID: w.Job.Run.ID, Guard: w.Job.Run.Guard})
	}
	return w.Run.Holder != nil && isInside(*w.Run.Holder)
}

// HasCallerAsHook reports whether this process is part of the work's hook. The command has then ended already.
func (w Work) HasCallerAsHook() bool { return guard.InHook(os.Environ()) && w.EnclosesCaller() }

// Latest finds the run of a key that is under way, else the one that ended or failed last, else its next job.
func (q Queue) Latest(ctx context.Context, key string, failed bool) (Work, error) {
	run, err := q.Keys().LatestRun(ctx, key, failed)
	if err == nil && run.Job == "" && run.IsOnFurtherKey() {
		if own, err := q.Keys().FindRun(ctx, run.ID); err == nil {
			run = own
		}
	}
	if err == nil {
		return q.workOf(ctx, run), nil
	} else if !errors.Is(err, keys.ErrNoRun) {
		return Work{}, err
	}
	unfinished, err := q.Unfinished(ctx, key, true)
	switch {
	case err != nil:
		return Work{}, err
	case failed:
		return Work{}, fmt.Errorf("%w: key %q has no failed run", ErrNoLog, key)
	case len(unfinished) == 0:
		return Work{}, fmt.Errorf("%w: key %q has not run", ErrNoLog, key)
	}
	return unfinished[0], nil
}

// Log names the work's output. Its error wraps ErrNoLog, and says why there is none.
func (w Work) Log() (state.Output, error) {
	switch run := w.Run; {
	case w.Job != nil:
		return w.Job.Log(), nil
	case run.IsLogged():
		return keys.OutputsOf(run.Key, run.ID).Log, nil
	case run.Job != "":
		return state.Output{}, fmt.Errorf("%w: that run of key %q was job %s, which was pruned or is another user's", ErrNoLog, run.Key, run.Job)
	case run.Reason == rules.ReasonNotStarted:
		return state.Output{}, fmt.Errorf("%w: the command of key %q could not be started, with status %d", ErrNoLog, run.Key, w.Status())
	}
	return state.Output{}, fmt.Errorf("%w is kept of that run of key %q; add --log to the call, and the key keeps its last 10 logs and its last failed one", ErrNoLog, w.Run.Key)
}

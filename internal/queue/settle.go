package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

// One update ends a job, but the end may concern other records. The job then owes:
//
//   - its result to its dependants, the jobs that were to run after it;
//   - a row to its key's history, if it ended outside the key, as by a cancel before its start, or if the key could not be written;
//   - its hooks and its ping, if it failed without starting. Only a runner can pay those, and it writes the row too.
//
// Until it has paid, the job keeps an entry in the due index and cannot be pruned. So a worker finishes what a crash leaves half done.

func (j *Job) isSettled() bool { return j.Ended() && len(j.Dependants) == 0 && !j.OwesRow }

// isRowLeftToRunner reports whether a runner is about to run the job's hooks, or is running them.
func (j *Job) isRowLeftToRunner() bool { return j.OwesRow && (j.OwesHooks || j.hasRunner) }

// save stores an end that the reader has found, and settles the job.
func (q Queue) save(ctx context.Context, found *Job) (job *Job, err error) {
	if job = found; found.isEndUnsaved {
		job, err = q.edit(ctx, found.Spec.ID, func(job *Job, now time.Time) bool {
			if job.State() != Running || job.Run.ID != found.Run.ID {
				return false
			}
			job.end(found.Result, now)
			job.OwesRow = found.OwesRow
			return true
		})
	}
	if err != nil {
		return found, err
	}
	return job, q.settle(ctx, job)
}

// settle pays what some jobs owe, and what the dependants owe that end because of them. It may be repeated.
func (q Queue) settle(ctx context.Context, jobs ...*Job) error {
	jobs = slices.DeleteFunc(slices.Clone(jobs), func(job *Job) bool { return job == nil || !job.Ended() || job.isSettled() })
	for i := 0; i < len(jobs); i++ {
		ended, err := q.tellDependants(ctx, jobs[i])
		if err != nil {
			return err
		}
		jobs = append(jobs, ended...)
	}
	if slices.ContainsFunc(jobs, func(job *Job) bool { return job.OwesHooks }) {
		q.WakeWorkers(ctx)
	}
	if err := q.writeRows(ctx, jobs); err != nil {
		return err
	}
	errs := make([]error, len(jobs))
	q.Overlap(len(jobs), func(i int) {
		_, err := q.edit(ctx, jobs[i].Spec.ID, func(job *Job, _ time.Time) bool {
			paidRow := job.OwesRow && !jobs[i].isRowLeftToRunner()
			paid := paidRow || len(job.Dependants) > 0
			job.Dependants, job.OwesRow = nil, job.OwesRow && !paidRow
			return paid
		})
		errs[i] = ignore(err, ErrNoJob)
	})
	return errors.Join(errs...)
}

// wakeEvery is how many dependants become ready between two wakeups of the workers.
const wakeEvery = 32

// tellDependants returns those that have ended, and are not settled.
func (q Queue) tellDependants(ctx context.Context, job *Job) (ended []*Job, err error) {
	for i, id := range job.Dependants {
		dependant, err := q.edit(ctx, id, func(dependant *Job, now time.Time) bool { return dependant.takeResult(job, now) })
		if err != nil && !errors.Is(err, ErrNoJob) && !errors.Is(err, state.ErrDamaged) {
			return nil, fmt.Errorf("job %s has not been told of the end of job %s: %w", id, job.Spec.ID, err)
		}
		// A dependant that had ended before is settled by whoever ended it.
		if err == nil && dependant.endedBy == job.Spec.ID {
			ended = append(ended, dependant)
		}
		if job.State() == Succeeded && (i%wakeEvery == 0 || i == len(job.Dependants)-1) {
			q.WakeWorkers(ctx)
		}
	}
	return ended, nil
}

// rowsAtOnce bounds one update of a key.
const rowsAtOnce = 100

func (q Queue) writeRows(ctx context.Context, jobs []*Job) error {
	byKey := map[string][]*Job{}
	for _, job := range jobs {
		if job.OwesRow && !job.isRowLeftToRunner() {
			byKey[job.Spec.Call.Key] = append(byKey[job.Spec.Call.Key], job)
		}
	}
	for _, ofKey := range byKey {
		for batch := range slices.Chunk(ofKey, rowsAtOnce) {
			var results []rules.Result
			for _, job := range batch {
				results = append(results, job.asWork().Result)
			}
			if err := q.Keys().RecordJobs(ctx, batch[0].Spec.Request().Claim, results); err != nil {
				return err
			}
		}
	}
	return nil
}

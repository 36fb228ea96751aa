package queue

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"guard/internal/guard"
	"guard/internal/rules"
)

// Racing calls need no lock to agree on who replaces whom. Each stores its job and then reads the key's list, so of any two
// at least one sees the other, and both order the jobs alike. A crash between the two steps can leave two jobs, but never none.

// replaces reports whether a job takes the place of an earlier one of its key.
func (j *Job) replaces(earlier *Job) bool {
	return j.Replaces && j.elsewhere(earlier) == "" || j.Spec.Identity != "" && j.Spec.Identity == earlier.Spec.Identity && len(earlier.Dependants) == 0
}

// deferredTwin finds a pending job that does just what a deferred call asks, with the same environment, and no later. That job then stands for the call too.
func (q Queue) deferredTwin(ctx context.Context, draft *Job) (*Job, error) {
	rivals, now, err := q.rivalsOf(ctx, draft)
	for _, rival := range rivals {
		if rival.Spec.Identity == draft.Spec.Identity && (rival.IsReady(now) || !rival.Due().After(dueTime(draft.Spec.DueAt, 0, now))) {
			if twin := q.twinOf(ctx, draft, rival.Spec.ID); twin != nil {
				return twin, nil
			}
		}
	}
	return nil, err
}

func (j *Job) elsewhere(other *Job) string {
	return j.Spec.Call.Derived.Elsewhere(other.Spec.Call.Derived)
}

// identity keeps those who can only read a shared store from testing guesses at a job's secrets.
func (q Queue) identity(digest string) string { return cmp.Or(q.sign([]byte("call "+digest)), digest) }

// checkReplaces fails if a job with a derived key would replace one from elsewhere. If the two race, both stay.
func (q Queue) checkReplaces(ctx context.Context, job *Job) error {
	if !job.Replaces || job.Spec.Call.Derived.Command == "" {
		return nil
	}
	rivals, _, err := q.rivalsOf(ctx, job)
	for _, rival := range rivals {
		if other := job.elsewhere(rival); other != "" {
			return guard.FromElsewhere(job.Spec.Call.Key, "would replace job "+rival.Spec.ID+", of "+other)
		}
	}
	return err
}

// isLaterThan orders two calls. A time in the future says only that the clock was set back since.
func (j *Job) isLaterThan(other *Job, now time.Time) bool {
	return !j.Spec.CreatedAt.After(now) && cmp.Or(j.Spec.CreatedAt.Compare(other.Spec.CreatedAt), cmp.Compare(j.Spec.ID, other.Spec.ID)) > 0
}

// rivalsOf finds the other pending jobs whose own key is the job's. It leaves out those that the job waits for, as it would cancel itself with them.
func (q Queue) rivalsOf(ctx context.Context, job *Job) (rivals []*Job, now time.Time, err error) {
	spared, err := q.awaitedBy(ctx, job)
	if err != nil {
		return nil, now, err
	}
	if rivals, err = q.OfKey(ctx, job.Spec.Call.Key); err != nil {
		return nil, now, err
	}
	now, err = q.Store.Now(ctx)
	return slices.DeleteFunc(rivals, func(other *Job) bool {
		return other.State() != Pending || other.Spec.Call.Key != job.Spec.Call.Key || other.Spec.ID == job.Spec.ID || spared[other.Spec.ID]
	}), now, err
}

// Supersede withdraws the jobs that a new one replaces, and returns their ids. If a later call has already replaced the new job,
// that goes too. If that does the same, a deferred job takes its id, so that the caller learns which job will run.
func (q Queue) Supersede(ctx context.Context, job *Job) (replaced []string, err error) {
	if !job.Replaces && !job.Spec.Deferred {
		return nil, nil
	}
	rivals, now, err := q.rivalsOf(ctx, job)
	if err != nil {
		return nil, err
	}
	var later *Job
	for _, rival := range rivals {
		if rival.isLaterThan(job, now) && rival.replaces(job) {
			later = rival
		} else if !rival.isLaterThan(job, now) && job.replaces(rival) {
			replaced = append(replaced, rival.Spec.ID)
		}
	}
	replaced, err = q.replace(ctx, replaced, job.Spec.ID, "job "+job.Spec.ID)
	if err == nil && later != nil {
		_, err = q.replace(ctx, []string{job.Spec.ID}, later.Spec.ID, "job "+later.Spec.ID)
		if job.Spec.Deferred && job.Spec.Identity == later.Spec.Identity {
			job.Spec.ID = later.Spec.ID
		}
	}
	return replaced, err
}

// dropDeferred withdraws the deferred jobs for which a call that was allowed stands. They would otherwise run after the newer call.
func (q Queue) dropDeferred(ctx context.Context, call *Job, identify func() string) error {
	rivals, now, err := q.rivalsOf(ctx, call)
	if len(rivals) > 0 {
		// This can take a moment, as it must find out whose input is on stdin.
		call.Spec.Identity = q.identity(identify())
	}
	var ids []string
	for _, rival := range rivals {
		if !rival.isLaterThan(call, now) && call.replaces(rival) {
			ids = append(ids, rival.Spec.ID)
		}
	}
	if err != nil || len(ids) == 0 {
		return err
	}
	defer q.WakeWorkers(ctx)
	_, err = q.replace(ctx, ids, call.Spec.ID, "a call that was allowed")
	return err
}

// replace withdraws some jobs, and returns those that had not started.
func (q Queue) replace(ctx context.Context, ids []string, byID, by string) (replaced []string, err error) {
	result := rules.Result{Outcome: rules.Cancelled, Reason: rules.ReasonReplaced, Detail: "replaced by " + by}
	jobs, errs := q.withdraw(ctx, ids, result, byID)
	for i, job := range jobs {
		if errs[i] = ignore(errs[i], ErrNoJob); job != nil && job.ReplacedBy == byID {
			replaced = append(replaced, job.Spec.ID)
		}
	}
	return replaced, errors.Join(append(errs, q.settle(ctx, jobs...))...)
}

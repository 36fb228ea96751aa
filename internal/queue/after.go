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

// A job that waits for others (--after) has no entry in the due index, and so costs a worker nothing.
// Each of its prerequisites lists it as a dependant, and gives it the result when it is settled.

// dependOn makes a new job wait for a prerequisite, and returns the change to that one.
func (j *Job) dependOn(id string, snapshot state.Snapshot) (state.Change, error) {
	prerequisite, err := decodeJob(snapshot, id)
	if errors.Is(err, ErrNoJob) {
		return state.Change{}, fmt.Errorf("--after %s: there is no such job; guard jobs --all lists them", id)
	} else if err != nil {
		return state.Change{}, fmt.Errorf("--after %s: %w", id, err)
	}
	if j.Ended() {
		// An earlier prerequisite has cancelled it.
		return state.Change{}, nil
	}
	j.Awaited = append(j.Awaited, id)
	switch {
	case prerequisite.Ended():
		j.takeResult(prerequisite, snapshot.Now)
		return state.Change{}, nil
	case prerequisite.hasRunner && prerequisite.Version < state.Version:
		return state.Change{}, fmt.Errorf("--after %s: an older guard is running that job, and would start none after it; use guard wait %[1]s first", id)
	}
	prerequisite.Dependants = append(prerequisite.Dependants, j.Spec.ID)
	return prerequisite.store(snapshot.Now)
}

// awaitedBy finds the jobs that a job still waits for, directly or through others.
func (q Queue) awaitedBy(ctx context.Context, job *Job) (map[string]bool, error) {
	awaited := map[string]bool{}
	for ids := slices.Clone(job.Awaited); len(ids) > 0; ids = ids[1:] {
		if awaited[ids[0]] {
			continue
		}
		awaited[ids[0]] = true
		prerequisite, err := q.Get(ctx, ids[0])
		if err == nil {
			ids = append(ids, prerequisite.Awaited...)
		} else if !errors.Is(err, ErrNoJob) {
			return nil, err
		}
	}
	return awaited, nil
}

// takeResult tells a job of a prerequisite's end, and reports whether that was news.
// A cancel or a skip passes down a chain as a cancel. Any other end but success is a failure of each dependant, which nobody asked for.
func (j *Job) takeResult(prerequisite *Job, now time.Time) bool {
	i := slices.Index(j.Awaited, prerequisite.Spec.ID)
	if i < 0 || j.State() != Pending {
		return false
	}
	j.Awaited, j.ReadyAt = slices.Delete(j.Awaited, i, i+1), now.Truncate(time.Millisecond).UTC()
	if prerequisite.State() != Succeeded {
		result := rules.Result{Outcome: rules.Errored, Reason: rules.ReasonPrerequisite}
		if prerequisite.Result.Reason == rules.ReasonCancelled || prerequisite.State() == Skipped {
			result = cancelled()
		}
		result.Detail = fmt.Sprintf("it was to run after job %s, which ended as %s", prerequisite.Spec.ID, prerequisite.State())
		j.endOutsideKey(result, now)
		j.endedBy = prerequisite.Spec.ID
	}
	return true
}

package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"guard/internal/state"
)

// A job that waits for others (--after) has no entry in the due index, and so costs a worker nothing.
// Each of its prerequisites lists it as a dependant. A job that ends with dependants keeps an entry that is due,
// and cannot be pruned, until all of them have its result. So a worker finishes what a crash leaves half done.

// wakeEvery is how many dependants are told between two wakeups of the workers.
const wakeEvery = 32

// dependOn makes a new job wait for a prerequisite, and returns the change to that one.
func (j *Job) dependOn(id string, snapshot state.Snapshot) (state.Change, error) {
	prerequisite, err := decodeJob(snapshot, id)
	if errors.Is(err, ErrNoJob) {
		return state.Change{}, fmt.Errorf("--after %s: there is no such job; guard jobs --all lists them", id)
	} else if err != nil {
		return state.Change{}, fmt.Errorf("--after %s: %w", id, err)
	}
	if j.State.Ended() {
		// An earlier prerequisite has cancelled it.
		return state.Change{}, nil
	}
	j.Awaited = append(j.Awaited, id)
	prerequisite.noticeEnd(snapshot)
	switch {
	case prerequisite.State.Ended():
		j.takeResult(prerequisite, snapshot.Now)
		return state.Change{}, nil
	case prerequisite.State == Running && prerequisite.Version < state.Version:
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
func (j *Job) takeResult(prerequisite *Job, now time.Time) bool {
	i := slices.Index(j.Awaited, prerequisite.Spec.ID)
	if i < 0 || j.State != Pending {
		return false
	}
	j.Awaited, j.ReadyAt = slices.Delete(j.Awaited, i, i+1), now.Truncate(time.Millisecond).UTC()
	if prerequisite.State != Succeeded {
		j.end(Cancelled, fmt.Sprintf("it was to run after job %s, which ended as %s", prerequisite.Spec.ID, prerequisite.State), now)
	}
	return true
}

func (j *Job) owesResult() bool { return j.State.Ended() && len(j.Dependants) > 0 }

// passOnResult gives an ended job's result to its dependants, and to theirs if that cancels them. It may be repeated.
func (q Queue) passOnResult(ctx context.Context, first *Job) error {
	for owing := []*Job{first}; len(owing) > 0; owing = owing[1:] {
		job := owing[0]
		if !job.owesResult() {
			continue
		}
		for i, id := range job.Dependants {
			dependant, err := q.edit(ctx, id, func(dependant *Job, now time.Time) bool { return dependant.takeResult(job, now) })
			if err == nil {
				owing = append(owing, &Job{State: dependant.State, Spec: JobSpec{ID: id}, Dependants: dependant.Dependants})
			} else if !errors.Is(err, ErrNoJob) && !errors.Is(err, state.ErrDamaged) {
				return fmt.Errorf("job %s has not been told of the end of job %s: %w", id, job.Spec.ID, err)
			}
			if i%wakeEvery == 0 || i == len(job.Dependants)-1 {
				q.WakeWorkers(ctx)
			}
		}
		_, err := q.edit(ctx, job.Spec.ID, func(job *Job, _ time.Time) bool {
			owed := job.owesResult()
			job.Dependants = nil
			return owed
		})
		if err := ignore(err, ErrNoJob); err != nil {
			return err
		}
	}
	return nil
}

package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"guard/internal/guard"
	"guard/internal/state"
)

// scan takes up the jobs that have come due, lets go of those that were withdrawn, and sets the alarm.
func (s *shift) scan() {
	s.mustScan, s.noneAhead = false, false
	entries, sleep, err := s.Store.Due()
	// For a worker that is about to leave, joining would only make a deleted state directory again.
	if isEmpty := len(entries) == 0 && sleep == state.Forever; (!isEmpty || !s.UntilIdle) && s.rejoin() {
		entries, sleep, err = s.Store.Due()
	}
	if err != nil {
		s.Warn(err)
		s.scanAfter(faultPause)
		return
	}
	s.scanAfter(min(sleep, rescanEvery))
	s.noneAhead = sleep == state.Forever
	s.cleared = map[string]bool{}
	listed := make(map[string]bool, len(entries))
	for _, entry := range entries {
		listed[entry.Job] = true
		if s.inHand[entry.Job] == nil && !s.skipped[entry.Job] {
			s.take(entry)
		}
	}
	for id, t := range s.inHand {
		if !listed[id] && !t.away {
			s.withdraw(t)
		}
	}
	if s.UntilIdle && sleep != state.Forever && len(s.inHand) == 0 {
		s.noneAhead = s.clearStaleEntries()
	}
}

// clearStaleEntries reports whether the agenda held nothing else. A crash can leave an entry
// with no job, and a worker must not stay for years on its account.
func (s *shift) clearStaleEntries() bool {
	for {
		entry, err := s.Store.Any()
		if err != nil || entry.Job == "" {
			return err == nil
		}
		if s.cleared[entry.Job] || s.skipped[entry.Job] || !isStale(s.Get(entry.Job)) {
			return false
		}
		if live, err := s.tidy(entry); live != nil || err != nil {
			return false
		}
		s.cleared[entry.Job] = true
	}
}

// isStale tells from the reading of a job that it has no place on the agenda.
func isStale(job *Job, err error) bool {
	return errors.Is(err, ErrNoJob) || errors.Is(err, state.ErrDamaged) || err == nil && job.State.Ended()
}

func (s *shift) scanAfter(sleep time.Duration) {
	s.stopTimer()
	ctx, stop := context.WithCancel(s.ctx)
	s.stopTimer = stop
	go func() {
		if guard.Sleep(ctx, sleep) {
			s.calls <- func() { s.mustScan = true }
		}
	}()
}

// take deals with an agenda entry that is not in hand yet.
func (s *shift) take(entry state.Entry) {
	job, snapshot, err := s.inspect(entry.Job)
	if isStale(job, err) {
		job, err = s.tidy(entry)
	}
	if err == nil && job != nil && !job.isSignedWith(s.Secret) {
		err = errUnsigned
	}
	switch {
	case errors.Is(err, state.ErrUnavailable):
		s.Warn(err)
		s.noneAhead = false
		s.scanAfter(faultPause)
	case err != nil:
		s.skipped[entry.Job] = true
		s.Warn(fmt.Errorf("job %s is skipped: %w", entry.Job, err))
	case job != nil:
		s.hold(job, entry, snapshot.Now)
	default:
		s.cleared[entry.Job] = true
	}
}

// tidy takes an entry off the agenda if its job has ended or is gone, and otherwise returns the job.
// It works under the job's lock, since a scheduler writes the entry first.
func (s *shift) tidy(entry state.Entry) (live *Job, err error) {
	var ended *Job
	var damage error
	_, err = s.Store.Update(jobRef(entry.Job), func(snapshot state.Snapshot) (state.Change, error) {
		live, ended, damage = nil, nil, nil
		job, err := decodeJob(snapshot, entry.Job)
		switch {
		case errors.Is(err, state.ErrDamaged):
			damage = err
			return state.Change{SetAside: true, Delete: true, Dequeue: entry.Due}, nil
		case err != nil:
			return state.Change{Dequeue: entry.Due}, ignore(err, ErrNoJob)
		case job.settle(snapshot):
			ended = job
			return job.store(snapshot.Now)
		case job.State.Ended():
			return state.Change{Dequeue: entry.Due}, nil
		}
		live = job
		return state.Change{}, nil
	})
	if err == nil && damage != nil {
		s.Warn(fmt.Errorf("job %s cannot run, and was set aside: %w", entry.Job, damage))
	}
	if err == nil && ended != nil {
		s.logEnd(ended)
	}
	return live, err
}

package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"guard/internal/guard"
	"guard/internal/state"
	"guard/internal/timespec"
)

// headStart is the longest that a job's start is held back so that one due before it starts first.
// It is met only by a runner that is stuck.
const headStart = 2 * time.Second

// launch gives a slot to the lane's first job. The lane moves on once that job's command runs.
func (s *shift) launch(l *lane, turn *guard.Turn, final bool) {
	t := l.tasks[0]
	s.occupy(l)
	s.dequeue(t)
	t.away, s.starting = true, t
	s.running++
	moveOn := func() {
		if s.starting == t {
			s.starting = nil
		}
	}
	stuck := s.after(headStart, moveOn)
	started := false
	onStart := func() {
		started = true
		s.Log(fmt.Sprintf("job %s accepted (key %q)", t.entry.Job, t.key))
		turn.Close()
		moveOn()
		s.vacate(l)
	}
	assignment := Assignment{Job: t.entry.Job, Run: state.NewRunID(), Ticket: turn.Ticket(), Final: final, Lease: t.lease}
	// Another worker's runner may have won the job, which must then not cost this worker a slot.
	isOurs := func(job *Job) bool { return job.Run.ID == assignment.Run }
	go func() {
		err := s.Launch(assignment, func() { s.calls <- onStart })
		job := s.follow(context.Background(), t, isOurs)
		s.calls <- func() {
			s.running--
			stuck.Stop()
			moveOn()
			if err != nil {
				s.Warn(fmt.Errorf("job %s: its runner failed: %w", t.entry.Job, err))
			}
			if job != nil && job.State.Ended() && job.Run.ID != "" && !isOurs(job) {
				job = nil
			}
			s.land(t, job)
			if !started {
				turn.Close()
				s.reopen(l, t, err)
			}
		}
	}()
}

// reopen frees a lane whose job did not start. Losing a race is normal, but a job that
// keeps coming back must not make the worker start runners as fast as it can.
func (s *shift) reopen(l *lane, t *task, fault error) {
	switch {
	case fault != nil:
		s.rest(l, faultPause)
	case t.away:
		s.vacate(l)
	default:
		t.backoff = min(max(2*t.backoff, time.Millisecond), faultPause)
		s.rest(l, t.backoff)
	}
}

// land deals with a job whose runner has gone.
func (s *shift) land(t *task, job *Job) {
	switch {
	case job == nil:
		s.drop(t)
	case job.State == Pending:
		t.away = false
		s.enqueue(t)
	case job.State == Running:
		s.followElsewhere(t)
	default:
		s.logEnd(job)
		s.drop(t)
	}
}

// followElsewhere keeps an eye on a job that another worker started, which may have died since.
func (s *shift) followElsewhere(t *task) {
	t.away = true
	go func() {
		job := s.follow(s.ctx, t, func(*Job) bool { return true })
		s.calls <- func() {
			if job != nil && job.State != Interrupted {
				job = nil
			}
			s.land(t, job)
			s.mustScan = s.mustScan || job == nil && len(s.ready) == 0
		}
	}()
}

// follow blocks while the job runs and is of concern, and records its end if it died unseen.
// It returns nil if it cannot tell.
func (s *shift) follow(ctx context.Context, t *task, concerns func(*Job) bool) *Job {
	for ctx.Err() == nil {
		job, err := s.refresh(t.entry.Job)
		if err != nil {
			if !errors.Is(err, ErrNoJob) {
				s.Warn(fmt.Errorf("job %s: %w", t.entry.Job, err))
				guard.Sleep(ctx, faultPause)
			}
			return nil
		}
		if job.State != Running || !concerns(job) {
			return job
		}
		s.Store.Watch(ctx, jobRef(t.entry.Job), job.Run)
	}
	return nil
}

func (s *shift) logEnd(job *Job) {
	line := fmt.Sprintf("job %s ended: %s", job.Spec.ID, job.State)
	if job.ExitCode != nil {
		line += fmt.Sprintf(", exit status %d", *job.ExitCode)
	}
	if !job.StartedAt.IsZero() {
		line += ", after " + timespec.Elapsed(job.FinishedAt.Sub(job.StartedAt))
	}
	if job.Note != "" {
		line += ": " + job.Note
	}
	s.Log(line)
}

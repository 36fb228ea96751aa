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
const headStart = 25 * time.Millisecond

// claimPause is the wait for another worker's runner to start a job that it has claimed.
const claimPause = 20 * time.Millisecond

// maxInLine bounds the keys for which a worker keeps a place in line, as each takes a thread and descriptors.
// Jobs of further keys just ask again after faultPause.
const maxInLine = 200

// pool is the part of a shift that decides which job gets a free slot.
type pool struct {
	lanes map[string]*lane
	ready readyLanes
	// running counts the slots in use, and inLine the lanes that wait for their turn.
	running, inLine int
	// starting is the job launched last, until its command runs.
	starting *task
}

// hold takes a job in hand.
func (s *shift) hold(job *Job, entry state.Entry) {
	t := &task{entry: entry, key: job.Order.Spec.Key, createdAt: job.Order.CreatedAt}
	s.inHand[entry.Job] = t
	if job.State == Running {
		s.followElsewhere(t)
		return
	}
	s.enqueue(t)
	if expire := job.Order.Expire; expire > 0 {
		time.AfterFunc(time.Until(job.Order.DueAt.Add(expire+time.Millisecond)), func() {
			s.calls <- func() {
				if s.inHand[entry.Job] == t && !t.away {
					_, _ = s.tidy(entry)
					s.mustScan = true
				}
			}
		})
	}
}

// drop lets go of a job. If it is still on the agenda, a later scan takes it up again.
func (s *shift) drop(t *task) {
	delete(s.inHand, t.entry.Job)
	s.mustScan = s.mustScan || len(s.inHand) == 0
}

// withdraw drops a job that waits in a lane.
func (s *shift) withdraw(t *task) {
	s.dequeue(t)
	s.drop(t)
}

// dispatch fills the free slots, soonest due first.
func (s *shift) dispatch() {
	for s.running < s.PoolSize && len(s.ready) > 0 && s.ctx.Err() == nil {
		l := s.ready[0]
		if s.starting != nil && l.tasks[0].entry.Due.After(s.starting.entry.Due) {
			return
		}
		s.advance(l)
	}
}

// advance launches a lane's first job, or has the lane wait for whatever is in the way.
func (s *shift) advance(l *lane) {
	t := l.tasks[0]
	job, snapshot, err := s.inspect(t.entry.Job)
	switch {
	case errors.Is(err, state.ErrUnavailable):
		s.Warn(err)
		s.rest(l, faultPause)
	case err != nil || job.State.Ended() || !job.isSignedWith(s.Secret):
		s.withdraw(t)
		s.mustScan = true
	case job.State == Running:
		s.dequeue(t)
		s.followElsewhere(t)
	case job.Order.DueAt.After(snapshot.Now):
		// The clock was set back.
		s.rest(l, faultPause)
	case len(snapshot.Holders()) > 0:
		s.rest(l, claimPause)
	default:
		s.consult(l, job, snapshot.Now)
	}
}

// consult asks the rules first, so that a refused job takes no slot and no process.
func (s *shift) consult(l *lane, job *Job, now time.Time) {
	spec, patience := job.Order.Spec, guard.Forever
	if spec.Wait > 0 && spec.Wait != guard.Forever {
		patience = job.Order.DueAt.Add(spec.Wait).Sub(now)
	}
	verdict, err := s.keys().Preview(spec, nil)
	switch {
	case err != nil, verdict.Allowed():
		// The runner meets the same fault, and records it against the job.
		s.launch(l, nil, false)
	case patience <= 0:
		s.launch(l, nil, true)
	case s.inLine >= maxInLine:
		s.rest(l, faultPause)
	default:
		s.awaitTurn(l, spec, patience)
	}
}

func (s *shift) rest(l *lane, span time.Duration) {
	s.occupy(l)
	time.AfterFunc(span, func() { s.calls <- func() { s.vacate(l) } })
}

func (s *shift) awaitTurn(l *lane, spec guard.Spec, patience time.Duration) {
	ctx, cancel := context.WithCancel(s.ctx)
	s.occupy(l)
	s.inLine++
	t := l.tasks[0]
	l.stopWaiting = cancel
	go func() {
		turn, err := s.keys().AwaitTurn(ctx, spec, patience)
		s.calls <- func() {
			wanted := ctx.Err() == nil && len(l.tasks) > 0 && l.tasks[0] == t
			cancel()
			s.inLine--
			l.stopWaiting = nil
			switch {
			case wanted && err != nil:
				s.Warn(fmt.Errorf("job %s: %w", t.entry.Job, err))
				s.rest(l, faultPause)
			case wanted && s.running < s.PoolSize:
				s.launch(l, turn, turn.Refused)
			default:
				// A place at the head of the line would hold up other callers until a slot came free.
				turn.Close()
				s.vacate(l)
			}
		}
	}()
}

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
	time.AfterFunc(headStart, func() { s.calls <- moveOn })
	started := false
	onStart := func() {
		started = true
		s.Log(fmt.Sprintf("job %s accepted (key %q)", t.entry.Job, t.key))
		turn.Close()
		moveOn()
		s.vacate(l)
	}
	go func() {
		err := s.Launch(Assignment{Job: t.entry.Job, Ticket: turn.Ticket(), Final: final}, func() { s.calls <- onStart })
		job := s.follow(context.Background(), t)
		s.calls <- func() {
			s.running--
			moveOn()
			if err != nil {
				s.Warn(fmt.Errorf("job %s: its runner failed: %w", t.entry.Job, err))
			}
			s.land(t, job)
			if started {
				return
			}
			turn.Close()
			if err != nil {
				s.rest(l, faultPause)
			} else {
				s.vacate(l)
			}
		}
	}()
}

// land deals with a job whose runner has gone.
func (s *shift) land(t *task, job *Job) {
	if job != nil && job.State == Pending {
		t.away = false
		s.enqueue(t)
		return
	}
	if job != nil && job.State.Ended() {
		s.logEnd(job)
	}
	s.drop(t)
}

// followElsewhere keeps an eye on a job that another worker started, which may have died since.
func (s *shift) followElsewhere(t *task) {
	t.away = true
	go func() {
		job := s.follow(s.ctx, t)
		s.calls <- func() {
			if job != nil && job.State != Interrupted {
				job = nil
			}
			s.land(t, job)
			s.mustScan = s.mustScan || job == nil && len(s.ready) == 0
		}
	}()
}

// follow blocks while the job runs, and records its end if it died unseen. It returns nil if it cannot tell.
func (s *shift) follow(ctx context.Context, t *task) *Job {
	for ctx.Err() == nil {
		job, err := s.update(t.entry.Job, func(*Job, time.Time) bool { return false })
		if err != nil {
			if !errors.Is(err, ErrNoJob) {
				s.Warn(fmt.Errorf("job %s: %w", t.entry.Job, err))
				guard.Sleep(ctx, faultPause)
			}
			return nil
		}
		if job.State != Running {
			return job
		}
		s.Store.Watch(ctx, jobRef(t.entry.Job), job.Run)
	}
	return nil
}

func (s *shift) logEnd(job *Job) {
	line := fmt.Sprintf("job %s ended: %s", job.Order.ID, job.State)
	if job.ExitCode != nil {
		line += fmt.Sprintf(", exit status %d", *job.ExitCode)
	}
	if !job.StartedAt.IsZero() {
		line += ", after " + timespec.Roughly(job.FinishedAt.Sub(job.StartedAt))
	}
	if job.Note != "" {
		line += ": " + job.Note
	}
	s.Log(line)
}

package queue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"guard/internal/guard"
	"guard/internal/state"
)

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
func (s *shift) hold(job *Job, entry state.Entry, now time.Time) {
	key := job.Order.Spec.Key
	t := &task{entry: entry, key: key, lane: key, createdAt: job.Order.CreatedAt, lease: job.Order.Lease}
	s.inHand[entry.Job] = t
	if job.State == Running {
		s.followElsewhere(t)
		return
	}
	s.enqueue(t)
	s.setDeadlines(t, job.Order, now)
}

// drop lets go of a job. If it is still on the agenda, a later scan takes it up again.
func (s *shift) drop(t *task) {
	for _, deadline := range t.deadlines {
		deadline.Stop()
	}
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
	if limit, limited := job.Order.waitLimit(); limited {
		patience = limit.Sub(now)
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
	s.after(span, func() { s.vacate(l) })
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

package keys

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/testkit/memstore"
	"guard/internal/timespec"
)

// simulation is any number of callers on a store in memory, with a clock that moves only when all of them wait.
type simulation struct {
	Keys
	t     *testing.T
	store *memstore.Store
	ctx   context.Context
	began time.Time

	callers sync.WaitGroup
	mutex   sync.Mutex
	calls   []*call
}

// call is one caller, and what became of it. Its times count from the start of the simulation.
type call struct {
	Request
	asked, started, ended time.Duration
	// slots has the numbers that it held on each key, and is nil unless it ran.
	slots   [][]int
	verdict Verdict
	err     error
	done    chan struct{}
}

// simulate runs a test on both kinds of store. Callers that are left at its end are interrupted.
func simulate(t *testing.T, test func(*simulation)) {
	t.Helper()
	for name, newStore := range map[string]func() *memstore.Store{"local": memstore.New, "shared": memstore.NewShared} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				s := &simulation{t: t, store: newStore(), ctx: ctx, began: time.Now()}
				s.Keys = Keys{Store: s.store, Warn: func(error) {}}
				defer s.store.Close()
				defer s.callers.Wait()
				defer cancel()
				test(s)
			})
		})
	}
}

func (s *simulation) now() time.Duration { return time.Since(s.began) }

// at lets time pass, and returns when every caller has acted on that.
func (s *simulation) at(offset time.Duration) *simulation {
	time.Sleep(offset - s.now())
	synctest.Wait()
	return s
}

func alone(key string) Claim { return among(key, 1) }

func among(key string, concurrency int) Claim {
	return Claim{Key: key, Policy: rules.Policy{Concurrency: concurrency, ForgetAfter: time.Hour}}
}

func limited(key string, count int, per time.Duration) Claim {
	claim := among(key, rules.Unlimited)
	claim.Policy.Limits = []timespec.Quota{{Count: count, Per: per}}
	return claim
}

func (c Claim) costing(cost int) Claim {
	c.Cost = cost
	return c
}

func (c Claim) taking(slots int) Claim {
	c.Slots = slots
	return c
}

// waitingFor is a request that waits for ever.
func waitingFor(claims ...Claim) Request {
	return Request{Claim: claims[0], AndKeys: claims[1:], MaxWait: state.Forever, Holder: rules.Holder{ID: state.NewRunID()}}
}

// start makes a call whose run lasts for a span, and returns once it runs, waits or has been refused.
func (s *simulation) start(span time.Duration, request Request) *call {
	c := s.launch(request, func(*Slot) { s.sleep(span) })
	synctest.Wait()
	return c
}

func (s *simulation) launch(request Request, work func(*Slot)) *call {
	c := &call{Request: request, asked: s.now(), done: make(chan struct{})}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.calls = append(s.calls, c)
	s.callers.Go(func() {
		defer close(c.done)
		var slot *Slot
		slot, c.verdict, c.err = s.Acquire(s.ctx, request)
		c.started, c.ended = s.now(), s.now()
		if slot == nil {
			return
		}
		for _, holder := range slot.holders {
			c.slots = append(c.slots, holder.Slots)
		}
		slot.Started(pid.Identity{})()
		work(slot)
		c.ended = s.now()
		slot.Finish(context.WithoutCancel(s.ctx), rules.Result{Outcome: rules.Succeeded})
	})
	return c
}

func (s *simulation) sleep(span time.Duration) {
	select {
	case <-time.After(span):
	case <-s.ctx.Done():
	}
}

// keepBusy has some callers repeat a call, each as soon as its last has ended.
func (s *simulation) keepBusy(callers int, span time.Duration, claims ...Claim) {
	for i := range callers {
		s.callers.Go(func() {
			for s.sleep(span * time.Duration(i) / time.Duration(callers)); s.ctx.Err() == nil; {
				<-s.launch(waitingFor(claims...), func(*Slot) { s.sleep(span) }).done
			}
		})
	}
}

// awaitEnd fails if a call has not ended in a time far longer than any test needs.
func (s *simulation) awaitEnd(c *call) *call {
	s.t.Helper()
	select {
	case <-c.done:
	case <-time.After(20 * time.Minute):
		s.t.Fatalf("the call made at %s on %+v never ended", c.asked, c.claims())
	}
	return c
}

// startsBetween checks when a call's run began.
func (s *simulation) startsBetween(c *call, earliest, latest time.Duration) {
	s.t.Helper()
	if s.awaitEnd(c); c.slots == nil || c.started < earliest || c.started > latest {
		s.t.Fatalf("the call made at %s was answered at %s (%+v, %v), want a start from %s to %s",
			c.asked, c.started, c.verdict.Obstacle, c.err, earliest, latest)
	}
}

// startsAt allows for starts being stamped to the millisecond.
func (s *simulation) startsAt(c *call, at time.Duration) {
	s.t.Helper()
	s.startsBetween(c, at, at+5*time.Millisecond)
}

// claimOn finds what a call that ran asked of a key, and the slots that it got.
func (c *call) claimOn(key string) (claim Claim, slots []int, found bool) {
	i := slices.IndexFunc(c.claims(), func(claim Claim) bool { return claim.Key == key })
	if i < 0 || c.slots == nil {
		return Claim{}, nil, false
	}
	return c.claims()[i], c.slots[i], true
}

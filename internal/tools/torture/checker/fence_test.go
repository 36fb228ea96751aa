package checker

import (
	"testing"
	"time"
)

// fenced is a run that is told a fence, and writes from started to ended.
func (s *story) fenced(fence uint64, launched, started, ended time.Duration) *actor {
	a := s.call(Run, launched, ended+1)
	a.fence = fence
	return a.logs(started, Started).logs(ended, Succeeded)
}

// usurp has a holder write again after its successor has.
func usurp(holder, successor uint64) func(*story) {
	return func(s *story) {
		s.Usurped = []string{drillKey}
		for _, a := range []*actor{s.fenced(holder, 0, 1, 100), s.fenced(successor, 10, 50, 60)} {
			a.with(func(c *Call) { c.Key = drillKey })
		}
	}
}

func TestFences(t *testing.T) {
	hear(t, []trial{
		{"growing", Key{}, func(s *story) { s.fenced(5, 0, 1, 2); s.fenced(6, 3, 4, 5) }, kept},
		{"begun afresh", Key{}, func(s *story) { s.fenced(5, 0, 1, 2); s.fenced(1, 3, 4, 5) }, Fences},
		{"racers that start out of order", Key{}, func(s *story) { s.fenced(6, 0, 1, 2); s.fenced(5, 0, 4, 5) }, kept},
		{"a waiter for the only slot", Key{Slots: 1}, func(s *story) { s.fenced(6, 0, 1, 2); s.fenced(5, 0, 4, 5) }, Fences},
		{"racers that share one", Key{}, func(s *story) { s.fenced(5, 0, 1, 9); s.fenced(5, 0, 4, 5) }, Fences},
		{"none", Key{}, func(s *story) { s.Marks[0].Fence = 0 }, Fences},
		{"a stale holder turned away", Key{}, usurp(5, 6), kept},
		{"a stale holder with its successor's fence", Key{}, usurp(5, 5), Fences},
		{"a stale holder with a greater fence", Key{}, usurp(6, 5), Fences},
	})
}

func TestAStaleWriteCountsAsCoverage(t *testing.T) {
	s := about(Key{})
	usurp(5, 6)(s)
	if got := Coverage(s.Evidence)["wrote with a stale fence, and was turned away"]; got != 1 {
		t.Errorf("got %d stale holders, want 1", got)
	}
}

func TestLedger(t *testing.T) {
	told := func(remaining ...int) func(*story) {
		return func(s *story) {
			for i, left := range remaining {
				at := time.Duration(10 * i)
				a := s.call(Run, at, at+5)
				a.remaining = left
				a.logs(at+1, Started, Succeeded)
			}
		}
	}
	ledger := Key{Slots: 1, Ledger: true}
	hear(t, []trial{
		{"each start counted", ledger, told(9, 8, 7), kept},
		{"a charge that started nothing", ledger, told(9, 7), kept},
		{"a start forgotten", ledger, told(9, 8, 8), Quotas},
	})
}

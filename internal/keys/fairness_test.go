package keys

import (
	"errors"
	"testing"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

const (
	second = time.Second
	minute = time.Minute
)

func TestALargeCostIsNotStarvedBySmallOnes(t *testing.T) {
	simulate(t, func(s *simulation) {
		budget := limited("k", 10, 10*second)
		s.keepBusy(3, second, budget)
		large := s.at(25*second).start(0, waitingFor(budget.costing(10)))
		s.startsBetween(large, 25*second, 45*second)
	})
}

func TestARetryWithALargeCostIsNotStarvedBySmallOnes(t *testing.T) {
	simulate(t, func(s *simulation) {
		budget := limited("k", 10, 10*second)
		large := s.launch(waitingFor(budget.costing(8)), func(slot *Slot) {
			s.sleep(25 * second)
			for v, _ := slot.Recharge(s.ctx); !v.Allowed(); v, _ = slot.Recharge(s.ctx) {
				s.sleep(v.RetryAt.Sub(v.Now))
			}
		})
		s.at(0).keepBusy(1, 1500*time.Millisecond, budget)
		if s.awaitEnd(large); large.ended > 36*second {
			s.t.Errorf("the retry began at %s", large.ended)
		}
	})
}

func TestAWriterIsNotStarvedByReaders(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.keepBusy(4, 4*second, among("k", rules.Unlimited))
		writer := s.at(10500*time.Millisecond).start(minute, waitingFor(alone("k")))
		s.startsAt(writer, 14*second)
	})
}

func TestSeveralSlotsAreNotStarvedBySingleOnes(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.keepBusy(2, 4*second, among("k", 2))
		both := s.at(9*second).start(0, waitingFor(among("k", 2).taking(2)))
		s.startsAt(both, 12*second)
	})
}

func TestACallerWhoNeedsTwoBusyKeysKeepsItsPlaceOnBoth(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.keepBusy(1, 4*second, alone("a"))
		s.at(second).keepBusy(1, 4*second, alone("b"))
		both := s.at(10*second).start(0, waitingFor(alone("a"), alone("b")))
		s.startsAt(both, 13*second)
	})
}

func TestTwoSpentQuotasCannotTakeTurnsAtStarvingACaller(t *testing.T) {
	simulate(t, func(s *simulation) {
		a, b := limited("a", 1, 10*second), limited("b", 1, 10*second)
		s.keepBusy(1, second, a)
		s.at(5*second).keepBusy(1, second, b)
		both := s.at(7*second).start(0, waitingFor(a, b))
		s.startsBetween(both, 7*second, minute)
	})
}

func TestAWaiterHeldBackByOneKeyDelaysNobodyOnAnother(t *testing.T) {
	simulate(t, func(s *simulation) {
		user, shared := limited("user", 1, minute), limited("shared", 1, 5*second)
		s.start(0, waitingFor(user, shared))
		held := s.at(second).start(0, waitingFor(user, shared))
		for _, at := range []time.Duration{5 * second, 20 * second, 50 * second} {
			s.startsAt(s.at(at-second).start(0, waitingFor(limited(at.String(), 1, minute), shared)), max(at-second, 5*second))
		}
		s.startsAt(held, minute)
	})
}

func TestAWaiterStandsAsideOnceTheLineAheadOfItIsHeldBack(t *testing.T) {
	simulate(t, func(s *simulation) {
		cooled := alone("a")
		cooled.Policy.Cooldown = 5 * minute
		s.start(10*second, waitingFor(cooled))
		s.start(0, waitingFor(cooled))
		s.start(0, waitingFor(alone("a")))
		both := s.start(0, waitingFor(alone("a"), alone("b")))
		s.startsBetween(s.start(0, waitingFor(alone("b"))), 10*second, 12*second)
		s.startsAt(both, 310*second)
	})
}

func TestAWaiterStandsAsideWhileOneOfItsKeysIsPaused(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.start(minute, waitingFor(alone("a")))
		both := s.start(0, waitingFor(alone("a"), alone("b")))
		other := s.start(0, waitingFor(alone("b")))
		_, err := s.at(10*second).Pause(s.ctx, "a", 0, "")
		must(s.t, err)
		s.startsAt(other, 10*second)
		_, err = s.at(2*minute).Resume(s.ctx, "a")
		must(s.t, err)
		s.startsAt(both, 2*minute)
	})
}

func TestAWaiterTakesItsPlaceBackWhenItLacksOnlySlots(t *testing.T) {
	simulate(t, func(s *simulation) {
		scarce := limited("a", 1, 10*second)
		scarce.Policy.Concurrency = 1
		s.start(minute, waitingFor(scarce))
		both := s.start(0, waitingFor(scarce, alone("b")))
		s.startsAt(s.start(0, waitingFor(alone("b"))), 0)
		s.startsAt(s.at(11*second).start(0, waitingFor(alone("b"))), minute)
		s.startsAt(both, minute)
	})
}

func TestAResetReachesAWaiterThatPassedAnother(t *testing.T) {
	simulate(t, func(s *simulation) {
		user, long := limited("user", 1, 10*second), limited("k", 3, 10*minute)
		s.start(0, waitingFor(user, long.costing(2)))
		s.start(minute, waitingFor(alone("busy")))
		s.start(0, waitingFor(user, among("k", rules.Unlimited), alone("busy")))
		passer := s.start(0, waitingFor(long.costing(2)))
		// The first in line is back by now, and waits for its third key.
		must(s.t, s.at(30*second).Reset(s.ctx, "k"))
		s.startsAt(passer, minute)
	})
}

func TestForcePassesOnlyWaitersThatTimedRulesHoldBack(t *testing.T) {
	simulate(t, func(s *simulation) {
		cooled := alone("k")
		cooled.Policy.Cooldown = minute
		forced := func() Request {
			request := waitingFor(cooled)
			request.Force = true
			return request
		}
		s.start(10*second, waitingFor(cooled))
		held := s.start(0, waitingFor(cooled))
		s.start(0, waitingFor(cooled))
		s.startsBetween(s.start(0, forced()), 10*second, 12*second)

		// Once the first in line lacks only the slot, it goes first.
		s.at(20*second).start(2*minute, forced())
		late := s.at(100*second).start(0, forced())
		s.startsBetween(late, 140*second, 142*second)
		s.startsBetween(held, 200*second, 202*second)
	})
}

func TestACallInsideARunPassesALineThatWaitsForThatRun(t *testing.T) {
	simulate(t, func(s *simulation) {
		outer := waitingFor(alone("a"))
		inner := waitingFor(alone("c"))
		inner.IsInside = func(holder rules.Holder) bool { return holder.ID == outer.Holder.ID }
		script := s.launch(outer, func(*Slot) {
			s.sleep(second)
			<-s.launch(inner, func(*Slot) {}).done
		})
		s.at(0).start(0, waitingFor(alone("a"), alone("b")))
		s.start(0, waitingFor(alone("b"), alone("c")))
		last := s.start(0, waitingFor(alone("c")))
		s.startsAt(script, 0)
		s.startsAt(last, second)
	})
}

func TestAWaiterPastItsOwnDeadlineIsPassedByOneAlreadyBehindIt(t *testing.T) {
	simulate(t, func(s *simulation) {
		s.start(second, waitingFor(alone("k")))
		frozen := waitingFor(alone("k"))
		frozen.MaxWait, frozen.OnWait = 10*second, func(Verdict) { <-s.ctx.Done() }
		s.start(0, frozen)
		s.startsBetween(s.start(0, waitingFor(alone("k"))), 10*second, 12*second)
	})
}

func TestAWaiterWaitsOutAnOutageWithinItsWait(t *testing.T) {
	simulate(t, func(s *simulation) {
		scarce := limited("k", 1, 10*second)
		s.start(0, waitingFor(scarce))
		hurried := waitingFor(scarce)
		hurried.MaxWait = 30 * second
		first, patient := s.start(0, hurried), s.start(0, waitingFor(scarce))
		s.at(second).store.SetUnavailable(true)
		s.store.LoseLeases(keyRef("k").Kind, time.Now())
		s.at(minute).store.SetUnavailable(false)
		s.startsBetween(patient, minute, minute+second)
		if s.awaitEnd(first); first.ended != 30*second || !errors.Is(first.err, errWaitOver) || errors.Is(first.err, state.ErrUnavailable) {
			s.t.Errorf("the hurried call ended at %s with %v", first.ended, first.err)
		}
	})
}

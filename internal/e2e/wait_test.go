package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// lineUp adds a waiter to key k as the nth in line. Its command appends n to the file "order".
func (s *sandbox) lineUp(n int, flags string) *process {
	s.t.Helper()
	waiter := s.start(onKey("--wait forever "+flags, "sh", "-c", fmt.Sprintf("echo %d >>order", n))...)
	s.untilWaiting("k", n)
	return waiter
}

func (s *sandbox) ranInOrder(want string, waiters ...*process) {
	s.t.Helper()
	for _, waiter := range waiters {
		waiter.wait().exits(0).silently()
	}
	if got := strings.Join(s.lines("order"), " "); got != want {
		s.t.Errorf("they ran in the order %s, want %s", got, want)
	}
}

func TestWaitersRunInTheOrderOfArrival(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.hold("first", "--key", "k")
	var line []*process
	for n := 1; n <= 8; n++ {
		line = append(line, s.lineUp(n, ""))
	}
	s.open("first")
	s.ranInOrder("1 2 3 4 5 6 7 8", line...)
}

func TestANewcomerCannotJumpTheLineToAFreeSlot(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.ask("").exits(0)
	first := s.lineUp(1, "--cooldown 1h")
	s.ask("").exits(75, "busy", "1 caller waiting ahead")
	s.ask("--concurrency unlimited --wait 50ms").exits(75, "1 caller waiting ahead")
	second := s.lineUp(2, "")
	s.guard("reset", "k").exits(0)
	s.ranInOrder("1 2", first, second)
}

func TestTheLineKeepsItsOrderPastKilledWaiters(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.hold("first", "--key", "k")
	var line []*process
	for n := 1; n <= 6; n++ {
		line = append(line, s.lineUp(n, ""))
	}
	for _, n := range []int{1, 3, 4, 6} {
		line[n-1].signal(syscall.SIGKILL)
		line[n-1].wait().diesOf(syscall.SIGKILL)
	}
	s.untilWaiting("k", 2)
	s.open("first")
	s.ranInOrder("2 5", line[1], line[4])
	s.ask("").exits(0)
}

func TestAWaiterGivesUpWhenItsTimeIsOut(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.hold("first", "--key", "k")
	s.ask("-w 0").exits(75, "busy")
	s.ask("-w 100ms -E 9").exits(9, "busy", "--wait 100ms").inOneLine()
	if waiting := s.status("k").Waiting; waiting != 0 {
		t.Errorf("%d still wait", waiting)
	}
}

func TestAWaitKnownToBeTooLongIsNotBegun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).atMidday()
	s.ask("").exits(0)
	for _, flags := range []string{"--cooldown 2h", "--limit 1/2h", "--rate 1/2h", "--once-per day"} {
		s.ask("--wait 1h "+flags).exits(75, "--wait 1h")
	}
	s.hold("first", "--key", "k")
	s.ask("--wait 1h --cooldown 2h").exits(75, "--wait 1h")
	s.guard("pause", "k", "--for", "2h").exits(0)
	s.ask("--wait 1h").exits(75, "paused", "--wait 1h")
}

func TestResetWakesAWaiter(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.ask("").exits(0)
	waiter := s.lineUp(1, "--cooldown 1d --limit 1/1d --rate 1/1d")
	s.guard("reset", "k").exits(0)
	s.ranInOrder("1", waiter)
}

func TestAPauseHoldsTheLineUntilResume(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"with no end": nil, "for a day": {"--for", "1d"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			holder := s.hold("first", "--key", "k")
			first, second := s.lineUp(1, ""), s.lineUp(2, "")
			s.guard(append([]string{"pause", "k"}, flags...)...).exits(0)
			s.open("first")
			holder.wait().exits(0)
			s.ask("").exits(75, "paused")
			s.ranInOrder("")
			s.guard("resume", "k").exits(0)
			s.ranInOrder("1 2", first, second)
		})
	}
}

func TestWaitersOutliveALostRecord(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.hold("first", "--key", "k")
	line := []*process{s.lineUp(1, ""), s.lineUp(2, ""), s.lineUp(3, "")}
	s.editRecord("k", func(string) string { return "" })
	s.open("first")
	for _, waiter := range line {
		waiter.wait().exits(0)
	}
	if ran := slices.Sorted(slices.Values(s.lines("order"))); !slices.Equal(ran, []string{"1", "2", "3"}) {
		t.Errorf("these ran: %v", ran)
	}
}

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
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.hold("first", "--key", "k")
		var line []*process
		for n := 1; n <= 8; n++ {
			line = append(line, s.lineUp(n, ""))
		}
		s.open("first")
		s.ranInOrder("1 2 3 4 5 6 7 8", line...)
	})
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

func TestANestedCallDoesNotStandBehindThoseWhoWaitForItsParent(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	outer := s.start(onKey("", "sh", "-c", gated("outer")+"; env -i GUARD_CONFIG= "+guardPath()+" run --state-dir state --key k --concurrency 2 --wait forever /bin/echo inner >>order")...)
	s.untilExists("outer.in")
	waiter := s.lineUp(1, "")
	s.open("outer")
	s.ranInOrder("inner 1", outer, waiter)
}

func TestAProcessLeftByAnEndedRunIsNotNested(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	mark := s.guard(onKey("", "printenv", "GUARD_RUNS")...).exits(0).stdout
	s.hold("first", "--key", "k")
	waiter := s.with("GUARD_RUNS="+mark).lineUp(1, "")
	s.open("first")
	s.ranInOrder("1", waiter)
}

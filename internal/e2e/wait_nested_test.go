package e2e

import "testing"

// innerGuard is a call on key k that finds the state with no help from the environment.
func (s *sandbox) innerGuard() string {
	return guardPath() + " run --state-dir " + s.stateDir + " --key k "
}

func TestANestedCallFailsInsteadOfDeadlocking(t *testing.T) {
	t.Parallel()
	for name, prefix := range map[string]string{
		"directly":            "",
		"under env -i":        "env -i ",
		"through another key": "guard run --key other -- env -i ",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			nested := "guard run --key k -- " + prefix + s.innerGuard()
			s.sh(nested+"--wait forever -- /bin/echo ran").exits(125, "nested", `"k"`).prints("").inOneLine()
			s.sh(nested+"-- /bin/echo ran").exits(75, "busy", "nested").prints("")
			s.sh(nested + "--concurrency 2 -- /bin/echo ran").exits(0).prints("ran\n")
			s.ask("").exits(0)
		})
	}
}

func TestAHookCannotDeadlockOnItsOwnKey(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard("run", "--key", "k", "--hook-timeout", "1d", "--on-success", s.innerGuard()+"--wait forever true", "true").exits(0, "nested")
}

func TestANestedCallDoesNotStandBehindThoseWhoWaitForItsParent(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	outer := s.start(onKey("", "sh", "-c", gated("outer")+"; env -i "+s.innerGuard()+"--concurrency 2 --wait forever /bin/echo inner >>order")...)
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

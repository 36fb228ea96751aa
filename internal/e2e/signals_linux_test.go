package e2e

import (
	"syscall"
	"testing"

	"guard/internal/pid"
)

// witnessOf finds the shell that guard keeps beside the command on a terminal.
func (s *sandbox) witnessOf(l listener) pid.Identity {
	s.t.Helper()
	for _, process := range pid.All() {
		if process.Parent == l.guard && process.PID != l.command && !process.Zombie {
			return pid.Of(process.PID)
		}
	}
	s.t.Fatal("guard has no witness")
	return pid.Identity{}
}

func TestSignalsArriveOnceAfterTheWitnessIsKilledOrStopped(t *testing.T) {
	t.Parallel()
	withAndWithoutTimeout(t, func(s *sandbox, run string) {
		s.write("listen", listenerScript)
		tm := s.onTerminal("/bin/sh", "-c", "exec "+run+" ./listen")
		l := s.awaitListener()
		for _, mishap := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
			s.sendSignal(s.witnessOf(l).PID, mishap)
			l.hearsOnce("TERM", func() { s.sendSignal(l.guard, syscall.SIGTERM) })
			l.hearsOnceDirectly("TERM", func() { s.sendSignal(-l.guard, syscall.SIGTERM) })
		}
		witness := s.witnessOf(l)
		s.open("listener")
		tm.wait().exits(0)
		s.areDead(witness)
	})
}

func TestTheWitnessLeavesWithAKilledGuard(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("listen", listenerScript)
	s.interactiveBash().types("guard run --key k ./listen\n")
	l := s.awaitListener()
	witness := s.witnessOf(l)
	s.sendSignal(l.guard, syscall.SIGKILL)
	s.untilDead(witness)
	s.ask("").exits(75, "busy")
}

func TestGuardDiesOfARealTimeSignal(t *testing.T) {
	t.Parallel()
	newSandbox(t).guard("run", "--", "sh", "-c", "kill -40 $$").diesOf(40).silently()
}

package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

var rareSignals = []syscall.Signal{
	syscall.SIGILL, syscall.SIGTRAP, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGSEGV, syscall.SIGSYS,
	syscall.SIGSTKFLT, syscall.SIGXCPU, syscall.SIGVTALRM, syscall.SIGIO, syscall.SIGPWR,
}

// listenerFor is listenerScript with more signals.
func listenerFor(signals ...syscall.Signal) string {
	names := "WINCH"
	for _, sig := range signals {
		names += " " + shortSignalName(sig)
	}
	return strings.Replace(listenerScript, "WINCH", names, 1)
}

func TestEachRareSignalArrivesOnce(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("listen", listenerFor(append([]syscall.Signal{syscall.SIGCONT}, rareSignals...)...))
	guard := s.start("run", "--key", "k", "./listen")
	l := s.awaitListener()
	l.hearsOnce("CONT", func() { guard.signal(syscall.SIGCONT) })
	for _, sig := range rareSignals {
		l.hearsOnce(shortSignalName(sig), func() { guard.signal(sig) })
	}
	s.open("listener")
	guard.wait().exits(0).silently()
}

func TestEachRareSignalArrivesOnceOnATerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("listen", listenerFor(rareSignals...))
	tm := s.onTerminal("guard", "run", "--key", "k", "./listen")
	l := s.awaitListener()
	for _, sig := range rareSignals {
		l.hearsOnceDirectly(shortSignalName(sig), func() { s.sendSignal(-l.guard, sig) })
		l.hearsOnce(shortSignalName(sig), func() { s.sendSignal(l.guard, sig) })
	}
	s.open("listener")
	tm.wait().exits(0)
}

func TestASignalOfAFaultEndsARunOrAWaitWithNoTraceback(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	holder := s.startShell("ulimit -c 0; exec guard run --key k gate holder")
	command := s.processIn("holder.in")
	waiter := s.start("run", "--key", "k", "--wait", "forever", "true")
	s.untilWaiting("k", 1)
	waiter.signal(syscall.SIGBUS)
	waiter.wait().diesOf(syscall.SIGBUS).silently()
	holder.signal(syscall.SIGSEGV)
	holder.wait().diesOf(syscall.SIGSEGV).silently()
	s.areDead(command)
	s.lastRunWas("failed", 128+int(syscall.SIGSEGV))
}

// startAsJob runs a command in a process group that is not orphaned, as the kernel discards stop signals
// in one that is. It has no terminal. The result ends as the command does.
func (s *sandbox) startAsJob(args ...string) *process {
	s.t.Helper()
	const script = `fork or do { setpgrp; exec @ARGV }; wait; exit($? ? 1 : 0)`
	return s.launch(s.command("perl", append([]string{"-e", script, "--"}, args...)...))
}

func TestWithoutATerminalTheCommandStopsAndContinuesWithGuard(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("listen", listenerScript)
	job := s.startAsJob("guard", "run", "--key", "k", "./listen")
	l := s.awaitListener()
	command := s.processIn("listener.in")
	for range 3 {
		s.sendSignal(l.guard, syscall.SIGTSTP)
		s.untilStopped(l.command)
		s.untilStopped(l.guard)
		s.ask("").exits(75, "busy")
		s.sendSignal(l.guard, syscall.SIGCONT)
		s.until("the command continues", func() bool { return !command.Stopped() })
	}
	s.open("listener")
	job.wait().exits(0).silently()
}

func TestCtrlZDoesNotLandInsideAnUpdate(t *testing.T) {
	t.Parallel()
	slow(t)
	if output, err := exec.Command("strace", "-o", "/dev/null", "true").CombinedOutput(); err != nil {
		t.Skipf("strace does not work here: %v %s", err, output)
	}
	// Each of these syncs the key's record while it holds the lock, and gets TSTP just then.
	for _, call := range []string{"pause k --for 1h", "run --key k --limit 5/1h true"} {
		s := newSandbox(t)
		s.ask("").exits(0)
		job := s.startAsJob(strings.Fields("strace -f -o trace -e trace=fsync,fdatasync -e inject=fsync,fdatasync:signal=TSTP:when=1 guard " + call)...)
		s.until("guard has stopped or ended", func() bool { return strings.Contains(s.read("trace"), "stopped by SIGTSTP") || !job.running() })
		var thread int
		_, err := fmt.Sscan(s.read("trace"), &thread)
		must(t, err)
		resumed := s.guard("resume", "k")
		s.until("guard ends", func() bool { return !job.running() || syscall.Kill(thread, syscall.SIGCONT) != nil })
		job.wait().exits(0)
		resumed.exits(0)
		if !strings.Contains(s.read("trace"), "SIGTSTP") {
			t.Errorf("%s got no signal: %s", call, s.read("trace"))
		}
	}
}

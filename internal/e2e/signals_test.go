package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

var forwardedSignals = []syscall.Signal{
	syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM,
	syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGABRT,
}

func shortSignalName(sig syscall.Signal) string {
	return strings.TrimPrefix(unix.SignalName(sig), "SIG")
}

func TestEachSignalArrivesOnceWithoutATerminal(t *testing.T) {
	t.Parallel()
	withAndWithoutTimeout(t, func(s *sandbox, run string) {
		s.write("listen", listenerScript)
		guard := s.startShell("exec " + run + " ./listen")
		l := s.awaitListener()
		for _, sig := range forwardedSignals {
			for _, target := range []int{l.guard, -l.guard, l.command} {
				l.hearsOnce(shortSignalName(sig), func() { s.sendSignal(target, sig) })
			}
		}
		s.ask("").exits(75, "busy")
		s.open("listener")
		guard.wait().exits(0).silently()
	})
}

func TestEachSignalArrivesOnceOnATerminal(t *testing.T) {
	t.Parallel()
	withAndWithoutTimeout(t, func(s *sandbox, run string) {
		s.write("listen", listenerScript)
		tm := s.onTerminal("/bin/sh", "-c", "exec "+run+" ./listen")
		l := s.awaitListener()
		l.hearsOnceDirectly("INT", func() { tm.types(ctrlC) })
		l.hearsOnceDirectly("QUIT", func() { tm.types(ctrlBackslash) })
		l.hearsOnce("INT", func() { tm.types(ctrlC) })
		for _, sig := range forwardedSignals {
			l.hearsOnceDirectly(shortSignalName(sig), func() { s.sendSignal(-l.guard, sig) })
			l.hearsOnce(shortSignalName(sig), func() { s.sendSignal(l.guard, sig) })
		}
		s.ask("").exits(75, "busy")
		s.open("listener")
		tm.wait().exits(0)
	})
}

func TestCtrlCReachesACommandThatLeftTheGroup(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("listen", listenerScript)
	tm := s.onTerminal("guard", "run", "--", "perl", "-e", `setpgrp; exec "./listen"`)
	s.awaitListener().hearsOnce("INT", func() { tm.types(ctrlC) })
	s.open("listener")
	tm.wait().exits(0)
}

func TestAHangUpOfTheTerminalArrivesOnce(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("listen", listenerScript)
	tm := s.onTerminal("guard", "run", "--key", "k", "./listen")
	s.awaitListener().hearsOnce("HUP", func() { must(t, tm.master.Close()) })
	s.open("listener")
	tm.wait().exits(0)
	s.lastRunWas("succeeded", 0)
}

func TestTermEndsTheWholePipelineWithoutATerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("stage", gated("stage"))
	guard := s.start("run", "--key", "k", "-c", "./stage | cat")
	stage := s.processIn("stage.in")
	guard.signal(syscall.SIGTERM)
	guard.wait().diesOf(syscall.SIGTERM).silently()
	s.untilDead(stage)
	s.lastRunWas("failed", 128+int(syscall.SIGTERM))
}

func TestGuardDiesOfTheCommandsSignal(t *testing.T) {
	t.Parallel()
	for _, sig := range slices.Concat(forwardedSignals, []syscall.Signal{
		syscall.SIGILL, syscall.SIGTRAP, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGKILL, syscall.SIGSEGV, syscall.SIGPIPE,
		syscall.SIGXCPU, syscall.SIGXFSZ, syscall.SIGVTALRM, syscall.SIGPROF, syscall.SIGSYS,
	}) {
		t.Run(shortSignalName(sig), func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			// Guard may dump core, and only the command may not.
			guard := s.launch(s.command("/bin/sh", "-c", fmt.Sprintf(
				`ulimit -c "$(ulimit -H -c)"; exec guard run --key k -- sh -c 'ulimit -c 0; kill -%d $$'`, sig)))
			guard.wait().diesOf(sig).prints("").silently()
			if status, _ := guard.cmd.ProcessState.Sys().(syscall.WaitStatus); status.CoreDump() {
				t.Error("guard dumped core")
			}
			s.lastRunWas("failed", 128+int(sig))
		})
	}
}

func TestNohupHolds(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("job", gated("job")+"; echo finished")
	guard := s.startShell("exec nohup guard run --key k ./job")
	s.sendSignal(s.processIn("job.in").PID, syscall.SIGHUP)
	guard.signal(syscall.SIGHUP)
	s.ask("").exits(75, "busy")
	s.open("job")
	guard.wait().exits(0).prints("finished\n")
}

func TestAnIgnoredInterruptStaysIgnored(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.sh(`trap '' INT; guard run -- sh -c 'kill -INT $PPID $$; echo alive'`).exits(0).prints("alive\n").silently()
}

func TestAClosedPipeDoesNotSkipTheBookkeeping(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	if r := s.sh("guard run --key k -v --on-failure 'touch hooked' -- yes 2>&1 | head -1").exits(0); strings.Count(r.stdout, "\n") != 1 {
		t.Errorf("want one line from %s", r)
	}
	s.lastRunWas("failed", 128+int(syscall.SIGPIPE))
	if !s.exists("hooked") {
		t.Error("the hook did not run")
	}
	s.ask("").exits(0).silently()
}

func TestASignalWhileWaitingLeavesTheLine(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	holder := s.hold("holder", "--key", "k")
	wait := []string{"run", "--key", "k", "--wait", "forever", "--", "touch", "ran"}
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM} {
		waiter := s.start(wait...)
		s.untilWaiting("k", 1)
		waiter.signal(sig)
		waiter.wait().diesOf(sig).silently()
		if waiting := s.status("k").Waiting; waiting != 0 {
			t.Fatalf("%d still wait after %v", waiting, sig)
		}
	}
	tm := s.onTerminal("guard", wait...)
	tm.expect("waiting")
	tm.types(ctrlC)
	tm.wait().diesOf(syscall.SIGINT)
	s.open("holder")
	holder.wait().exits(0)
	s.ask("").exits(0).silently()
	if s.exists("ran") {
		t.Error("an interrupted waiter ran its command")
	}
}

func TestCtrlCEndsTheRetriesButNotTheHook(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	tm := s.onTerminal("guard", "run", "--retry", "5", "--retry-delay", "1ms", "--on-failure", "echo hook >>log",
		"--", "perl", "-e", `system "echo attempt >>log"; $| = 1; print "running\n"; <STDIN>`)
	tm.expect("running")
	tm.types(ctrlC)
	tm.wait().diesOf(syscall.SIGINT)
	if log := s.read("log"); log != "attempt\nhook\n" {
		t.Errorf("the log is %q, want one attempt and the hook", log)
	}
}

func TestTermAtAnyInstantEndsTheRun(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	began := time.Now()
	s.ask("").exits(0).silently()
	// The instants are spread over what a whole run takes here. Any instant is a fair one.
	whole := time.Since(began)
	const instants = 60
	for i := range time.Duration(instants) {
		guard := s.start("run", "--key", "k", "--", "sleep", "999")
		time.Sleep(whole * i / instants)
		guard.signal(syscall.SIGTERM)
		guard.wait().diesOf(syscall.SIGTERM).silently()
	}
	s.ask("").exits(0).silently()
}

func TestTermEndsTheWholePipelineOnATerminal(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("inner", "#!/bin/sh\n"+gated("inner"))
	s.write("outer", "#!/bin/sh\nguard run -c './inner | cat' &\necho $! >guard.pid\n"+gated("outer"))
	s.onTerminal("./outer")
	inner, outer := s.processIn("inner.in"), s.processIn("outer.in")
	s.sendSignal(s.processIn("guard.pid").PID, syscall.SIGTERM)
	s.until("the grandchild has ended", func() bool { return !alive(inner) })
	if !alive(outer) {
		t.Error("guard's caller was ended too")
	}
}

func TestAnInterruptThatEndsAHookEndsGuardToo(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	p := s.start("run", "--key", "k", "--on-success", gated("hook"), "true")
	s.untilExists("hook.in")
	p.signal(syscall.SIGTERM)
	p.wait().diesOf(syscall.SIGTERM)
	s.hasHistory("k", "succeeded 0 hook")
	s.ask("").exits(0).silently()
}

package e2e

import (
	"slices"
	"testing"
	"time"

	"guard/internal/pid"
)

// withAndWithoutTerminal runs a test twice, since only without a terminal has the command its own process group.
// The terminal's leader outlives the line, or its hang-up would end survivors before the test saw them.
func withAndWithoutTerminal(t *testing.T, test func(s *sandbox, shell func(line string) (status func() string))) {
	t.Helper()
	for _, name := range []string{"terminal", "no terminal"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			test(s, func(line string) func() string {
				script := line + "; echo $? >status.new; mv status.new status"
				if name == "terminal" {
					s.onTerminal("/bin/bash", "-c", script+"; read -r")
				} else {
					s.launch(s.command("/bin/bash", "-c", script))
				}
				return func() string {
					s.untilExists("status")
					return s.lines("status")[0]
				}
			})
		})
	}
}

// timesOutOnceReady times out a script whose gated processes are all running, and returns those.
// A loaded machine may not start them in time, so the round is repeated with longer timeouts until it does.
func (s *sandbox) timesOutOnceReady(shell func(string) func() string, script string, names ...string) (family []pid.Identity) {
	s.t.Helper()
	s.write("family", "#!/bin/sh\n"+script)
	for timeout := 250 * time.Millisecond; len(family) < len(names); timeout *= 2 {
		s.sh("rm -f status *.in").exits(0)
		status := shell("guard run --key k --timeout " + timeout.String() + " --kill-after 50ms ./family")()
		if status != "124" || timeout > patience {
			s.t.Fatalf("the status is %s after %s, want 124", status, timeout)
		}
		if !slices.ContainsFunc(names, func(name string) bool { return !s.exists(name + ".in") }) {
			for _, name := range names {
				family = append(family, s.processIn(name+".in"))
			}
		}
	}
	return family
}

func TestATimeoutLeavesNoSurvivors(t *testing.T) {
	t.Parallel()
	withAndWithoutTerminal(t, func(s *sandbox, shell func(string) func() string) {
		s.areDead(s.timesOutOnceReady(shell, `
(trap '' TERM; gate deaf; :) &
(gate orphan &)
perl -e 'setpgrp; exec @ARGV' gate regrouped &
sh -c 'echo $$ >stopped.pid; mv stopped.pid stopped.in; kill -STOP $$' &
gate piped | cat`, "deaf", "orphan", "regrouped", "stopped", "piped")...)
		s.lastRunWas("timeout", 124)
		s.ask("").exits(0).silently()
	})
}

func TestTheSlotIsFreedOnlyWhenTheLastDescendantIsGone(t *testing.T) {
	t.Parallel()
	withAndWithoutTerminal(t, func(s *sandbox, shell func(string) func() string) {
		// The straggler stops itself, so it can hear TERM only if it is also continued.
		s.write("straggler", "#!/bin/sh\ntidy() { "+gated("tidy")+"; exit; }\ntrap tidy TERM; kill -STOP $$")
		for timeout := 250 * time.Millisecond; ; timeout *= 2 {
			s.sh("rm -f status").exits(0)
			status := shell("guard run --key k --timeout " + timeout.String() + " --kill-after 1h -c './straggler & wait'")
			s.until("it tidies up, or was ended before its trap", func() bool { return s.exists("tidy.in") || s.exists("status") })
			if !s.exists("tidy.in") {
				continue
			}
			s.ask("").exits(75, "busy")
			s.open("tidy")
			if got := status(); got != "124" {
				s.t.Errorf("the status is %s, want 124", got)
			}
			s.ask("").exits(0).silently()
			return
		}
	})
}

func TestATimeoutSparesWhatTheCommandDidNotStart(t *testing.T) {
	t.Parallel()
	withAndWithoutTerminal(t, func(s *sandbox, shell func(string) func() string) {
		// The sibling shares guard's process group, and the elder is guard's child from before the exec.
		status := shell(`gate sibling & (gate elder & exec guard run --key k --timeout 50ms -- sleep 999)`)
		if got := status(); got != "124" {
			s.t.Errorf("the status is %s, want 124", got)
		}
		s.areAlive(s.processIn("sibling.in"), s.processIn("elder.in"))
	})
}

func TestAHooksTimeoutSparesTheCommandsDaemon(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard("run", "--timeout", "1h", "--on-success", "sleep 999", "--hook-timeout", "50ms", "-c", "gate daemon &").exits(0, "timed out")
	s.areAlive(s.processIn("daemon.in"))
}

func TestATimeoutSparesTheWorkerThatTheCommandStarted(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for timeout := 250 * time.Millisecond; !s.exists("ready"); timeout *= 2 {
		// A round that was cut short starts again from an empty queue.
		s.cancelJobs()
		s.sh("rm -f job.in").exits(0)
		s.guard("run", "--timeout", timeout.String(), "-c", `guard schedule --key k --in 0 gate job >first &&
			until [ -e job.in ]; do sleep 0.01; done && guard schedule --key k --in 0 true >second && touch ready; sleep 999`).exits(124)
	}
	s.areAlive(s.processIn("job.in"))
	s.open("job")
	s.guard("wait", s.lines("first")[0], s.lines("second")[0]).exits(0)
}

func TestATimeoutEndsAProgramThatOnlyLooksLikeAWorker(t *testing.T) {
	t.Parallel()
	withAndWithoutTerminal(t, func(s *sandbox, shell func(string) func() string) {
		s.write("worker", gated("worker"))
		s.areDead(s.timesOutOnceReady(shell, `perl -e 'setpgrp; exec @ARGV' sh worker --background; :`, "worker")...)
	})
}

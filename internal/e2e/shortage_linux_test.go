package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// withProcessLimit returns a sandbox for a user of its own, since the limit counts all of a user's threads,
// and the start of a command line that applies the limit. Tests that run at once must differ in number.
func (s *sandbox) withProcessLimit(number uint32, limit int) (*sandbox, string) {
	s.t.Helper()
	if _, err := exec.LookPath("prlimit"); err != nil {
		s.t.Skip(err)
	}
	uid := 1_000_000 + uint32(os.Getpid())*8 + number
	limited := s.asUser(uid)
	must(s.t, os.Chown(s.dir, int(uid), int(uid)))
	return limited, fmt.Sprintf("exec prlimit --nproc=%d ", limit)
}

// runawayScript takes every process that it can get, and goes on trying. It prints all the while, to keep a relay busy.
const runawayScript = `#!/usr/bin/perl
$| = 1;
$SIG{TERM} = 'IGNORE';
while (-e 'runaway') {
	my $child = fork;
	if (not defined $child) { print "no more\n"; select undef, undef, undef, 0.001 }
	elsif ($child == 0) { sleep 1 while -e 'runaway' }
}
`

func TestATimeoutEndsACommandThatHasUsedUpTheProcesses(t *testing.T) {
	t.Parallel()
	slow(t)
	// The runtime wants the most threads on a machine with many cores.
	s, limited := newSandbox(t).with("GOMAXPROCS=64").withProcessLimit(0, 40)
	s.write("runaway", runawayScript)
	for _, flags := range []string{"", "--output-on-failure"} {
		s.sh(limited + "guard run --key k --timeout 500ms --kill-after 100ms " + flags + " ./runaway").exits(124)
		s.lastRunWas("timeout", 124)
	}
}

// A crash for want of a thread is rare, so this checks its cause.
func TestGuardNeedsNoNewThreadOnceTheCommandRuns(t *testing.T) {
	t.Parallel()
	slow(t)
	onBothStores(t, func(t *testing.T, s *sandbox) {
		s.write("count", `#!/bin/sh
threads() { ls /proc/$PPID/task | wc -l >>threads; }
threads
trap 'threads; exit' TERM
head -c 20000000 /dev/zero
while :; do sleep 0.02; done`)
		guard := s.with("GOMAXPROCS=64").start("run", "--key", "k", "--timeout", "2s", "--kill-after", "1m", "--output-on-failure", "./count")
		guard.wait().exits(124)
		if counts := s.lines("threads"); len(counts) != 2 || counts[0] != counts[1] {
			t.Errorf("guard's threads went %s", strings.Join(counts, " to "))
		}
	})
}

func TestALoggedRunEndsEvenIfGuardHasLostAllRightToDescriptors(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		run := s.start("run", "--key", "k", "--log", "-c", gated("a")+"; echo passed; "+gated("b")+"; echo too; "+gated("c"))
		s.untilExists("a.in")
		var before unix.Rlimit
		must(t, unix.Prlimit(run.pid(), unix.RLIMIT_NOFILE, nil, &before))
		must(t, unix.Prlimit(run.pid(), unix.RLIMIT_NOFILE, &unix.Rlimit{Max: before.Max}, nil))
		for _, step := range [][2]string{{"a", "passed\n"}, {"b", "passed\ntoo\n"}} {
			s.open(step[0])
			s.until("the output is passed on", func() bool { return run.soFar().stdout == step[1] })
		}
		must(t, unix.Prlimit(run.pid(), unix.RLIMIT_NOFILE, &before, nil))
		s.open("c")
		run.wait().exits(0)
	})
}

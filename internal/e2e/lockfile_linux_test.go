package e2e

import (
	"os"
	"syscall"
	"testing"
)

func TestGuardWaitsForFlock(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.startShell("exec flock lock gate old")
	s.untilExists("old.in")
	wait := func(patience string) *process {
		return s.start("run", "--key", "k", "--lock-file", "lock", "--wait", patience, "--", "test", "-e", "old.open")
	}
	wait("50ms").wait().exits(75, "lock")
	interrupted := wait("forever")
	s.untilWaiting("k", 1)
	patient := wait("forever")
	s.untilWaiting("k", 2)
	interrupted.signal(syscall.SIGTERM)
	interrupted.wait().diesOf(syscall.SIGTERM)
	s.open("old")
	patient.wait().exits(0).silently()
}

func TestAWaiterFollowsALockFileThatWasReplaced(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	// Status needs the key to exist.
	s.ask("").exits(0).silently()
	first := s.startShell("exec flock lock gate first")
	s.untilExists("first.in")
	waiter := s.start("run", "--key", "k", "--lock-file", "lock", "--wait", "forever", "--", "test", "-e", "second.open")
	s.untilWaiting("k", 1)
	second := s.launch(s.command("flock", "lock.new", "sh", "-c", gated("second")))
	s.untilExists("second.in")
	must(t, os.Rename(s.path("lock.new"), s.path("lock")))
	s.open("first")
	first.wait().exits(0)
	s.guard("run", "--key", "k", "--lock-file", "lock", "--", "true").exits(75)
	s.open("second")
	second.wait().exits(0)
	waiter.wait().exits(0)
}

func TestTheLockFileOutlivesAKilledGuard(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.hold("job", "--key", "k", "--lock-file", "lock").crash()
	s.sh("flock -n lock true").exits(1)
	s.open("job")
	s.sh("flock lock true").exits(0)
}

func TestGuardAndFlockRacersNeverOverlap(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	s.write("job", "#!/bin/sh\nmkdir inside || exit; sleep 0.005; rmdir inside")
	var racers []*process
	for _, wrapper := range []string{
		"flock lock", "flock lock",
		"guard run --key a --wait forever --lock-file lock", "guard run --key b --wait forever --lock-file lock",
	} {
		racers = append(racers, s.startShell("for i in $(seq 8); do "+wrapper+" ./job || exit; done"))
	}
	for _, racer := range racers {
		racer.wait().exits(0).silently()
	}
}

func TestWaitingForALockFileInsideItsHolderIsWarnedOf(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for _, holder := range []string{"guard run --key outer --lock-file lock", "flock lock"} {
		inner := s.launch(s.command("sh", "-c", holder+" sh -c 'guard run --key inner --lock-file lock --wait forever true & "+gated("h")+"; kill $!'"))
		inner.untilSays("neither can go on")
		s.open("h")
		inner.wait()
		must(t, os.Remove(s.path("h.open")))
	}
}

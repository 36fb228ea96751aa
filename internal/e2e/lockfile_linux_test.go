package e2e

import (
	"os"
	"syscall"
	"testing"
)

func (s *sandbox) holdWithFlock(name string, flags ...string) *process {
	s.t.Helper()
	holder := s.launch(s.command("flock", append(flags, "lock", "sh", "-c", gated(name))...))
	s.untilExists(name + ".in")
	return holder
}

func TestGuardExcludesFlock(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	guard := s.hold("job", "--key", "k", "--lock-file", "lock")
	s.sh("flock -n lock true").exits(1)
	s.sh("flock -n -s lock true").exits(1)
	s.guard("run", "--key", "other", "--lock-file", "lock", "--", "true").exits(75, "lock")
	s.open("job")
	guard.wait().exits(0).silently()
	s.sh("flock -n lock true").exits(0)
}

func TestFlockExcludesGuardAndTheRefusalSpendsNothing(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"--exclusive", "--shared"} {
		s := newSandbox(t)
		holder := s.holdWithFlock("old", mode)
		run := []string{"run", "--key", "k", "--limit", "1/1h", "--lock-file", "lock", "--", "echo", "ran"}
		s.guard(run...).exits(75, "busy", "lock").prints("")
		s.open("old")
		holder.wait().exits(0)
		s.guard(run...).exits(0).prints("ran\n")
	}
}

func TestGuardWaitsForFlock(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.holdWithFlock("old")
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
	first := s.holdWithFlock("first")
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

func TestALockFileMayBeAnyFileOrDirectory(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("dir/script", "#!/bin/sh\n! flock -n \"$1\" true\n")
	for _, path := range []string{"dir", "dir/script"} {
		s.guard("run", "--lock-file", path, "--", "dir/script", path).exits(0).silently()
	}
	s.guard("run", "--lock-file", "missing/lock", "--", "echo", "ran").exits(125, "missing/lock").prints("")
}

func TestALockFileMayBeAFIFO(t *testing.T) {
	t.Parallel()
	newSandbox(t).sh("mkfifo fifo && guard run --lock-file fifo echo ran").exits(0).prints("ran\n")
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

func TestALockFileThatCannotBeMadeFailsADryRunAndEntersTheHistory(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard("run", "--key", "k", "--lock-file", "missing/lock", "--dry-run", "true").exits(125, "missing/lock")
	s.guard("run", "--key", "k", "--lock-file", "missing/lock", "true").exits(125, "missing/lock")
	s.hasHistory("k", "error 125 start")
}

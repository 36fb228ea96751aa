package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// These ids need no account.
const (
	aliceUID, bobUID, outsiderUID = 61001, 61002, 61003
	teamGID                       = 61000
)

// newSandboxOfAlice skips the test unless it can act as other users.
func newSandboxOfAlice(t *testing.T) *sandbox {
	t.Helper()
	s := newSandbox(t)
	if os.Geteuid() != 0 || os.Chown(s.dir, aliceUID, aliceUID) != nil {
		t.Skip("acting as other users needs root")
	}
	return s
}

func TestRootsFileInTheStateDirectoryIsNamedWithItsOwner(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"keys/*/*.json", "keys/*", "keys", "runs"} {
		t.Run(pattern, func(t *testing.T) {
			t.Parallel()
			s := newSandboxOfAlice(t)
			s.asUser(aliceUID).sh("guard run --key k true").exits(0)
			matches, err := filepath.Glob(filepath.Join(s.stateDir, pattern))
			must(t, err)
			culprit := matches[0]
			must(t, os.Chown(culprit, 0, 0))
			for _, flags := range []string{"", "--on-store-error run"} {
				s.asUser(aliceUID).sh("guard run --key k "+flags+" echo ran").exits(125, culprit, "belongs to root").prints("")
			}
		})
	}
}

func TestRootLeavesAUsersStateDirectoryUsable(t *testing.T) {
	t.Parallel()
	s := newSandboxOfAlice(t)
	s.asUser(aliceUID).sh("mkdir -m 700 state").exits(0)
	holder := s.hold("root", "--key", "k")
	waiter := s.asUser(aliceUID).startShell("exec guard run --key k --wait forever true")
	s.untilWaiting("k", 1)
	s.open("root")
	holder.wait().exits(0)
	waiter.wait().exits(0).silently()
	if runs := s.history("k"); len(runs) != 2 {
		t.Errorf("the history is %+v", runs)
	}
}

func TestAnyUmaskLeavesTheStateUsable(t *testing.T) {
	t.Parallel()
	s := newSandboxOfAlice(t)
	s.asUser(aliceUID).sh("umask 777; guard run --key k --cooldown 1h true").exits(0).silently()
	s.asUser(aliceUID).sh("guard run --key k --cooldown 1h true").exits(75, "cooldown")
}

func TestAGroupSharesKeys(t *testing.T) {
	t.Parallel()
	s := newSandboxOfAlice(t)
	must(t, os.Mkdir(s.stateDir, 0o700))
	must(t, os.Chown(s.stateDir, 0, teamGID))
	must(t, os.Chmod(s.stateDir, 0o770))
	member := func(uid uint32, command string) *process {
		return s.asUser(uid, teamGID).startShell("umask 077; exec guard " + command)
	}
	holder := member(aliceUID, "run --key k --cooldown 1h -c '"+gated("alice")+"'")
	s.untilExists("alice.in")
	member(bobUID, "run --key k true").wait().exits(75, "busy").inOneLine()
	waiter := member(bobUID, "run --key k --cooldown 1h --wait forever true")
	s.untilWaiting("k", 1)
	s.open("alice")
	holder.wait().exits(0).silently()
	member(aliceUID, "reset k").wait().exits(0)
	waiter.wait().exits(0).silently()
	member(aliceUID, "run --key k --cooldown 1h true").wait().exits(75, "cooldown")
	if entries := s.history("k"); len(entries) != 4 {
		t.Errorf("want both users' runs and refusals in %+v", entries)
	}
	s.asUser(outsiderUID).sh("guard run --key k echo ran").exits(125, s.stateDir, "permission denied").prints("")
}

func TestAGroupRacingOnAnEmptyDirectoryGetsExactlyItsQuota(t *testing.T) {
	t.Parallel()
	s := newSandboxOfAlice(t)
	must(t, os.Mkdir(s.stateDir, 0o700))
	must(t, os.Chown(s.stateDir, aliceUID, teamGID))
	must(t, os.Chmod(s.stateDir, os.ModeSetgid|0o770))
	var racers []*process
	for i := range uint32(12) {
		racers = append(racers, s.asUser(aliceUID+i%2, teamGID).startShell("exec guard run -k k -qE0 --limit 3/1h --concurrency unlimited echo ran"))
	}
	output := ""
	for _, racer := range racers {
		output += racer.wait().exits(0).silently().stdout
	}
	if drafts, _ := filepath.Glob(s.stateDir + "/.new-*"); output != "ran\nran\nran\n" || len(drafts) > 0 {
		t.Errorf("the output is %q, and these were left: %v", output, drafts)
	}
}

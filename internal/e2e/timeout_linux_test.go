package e2e

import (
	"testing"

	"guard/internal/pid"
)

func TestATimeoutFindsDescendantsInOtherSessions(t *testing.T) {
	t.Parallel()
	withAndWithoutTerminal(t, func(s *sandbox, shell func(string) func() string) {
		s.write("member", gatedMember)
		s.areDead(s.timesOutOnceReady(shell, `
setsid ./member session &
setsid --fork ./member daemon
(trap '' TERM HUP; env -i setsid --fork ./member deaf)
wait`, "session", "daemon", "deaf")...)
		s.keyIsFree()
	})
}

func TestATimeoutCatchesDescendantsThatKeepForking(t *testing.T) {
	t.Parallel()
	withAndWithoutTerminal(t, func(s *sandbox, shell func(string) func() string) {
		// Each generation starts the next and leaves, so none is ever a child of the command.
		s.write("hop", "#!/bin/sh\ntrap '' TERM; : >hopping; sleep 0.005; [ -e hop ] && setsid ./hop &")
		s.write("member", gatedMember)
		mark := "MARK=" + s.dir
		s.timesOutOnceReady(shell, "export "+mark+"; ./hop; until [ -e hopping ]; do sleep 0.01; done; ./member parent", "parent")
		if pid.AnyCarries(mark + "\x00") {
			s.t.Error("a descendant survived")
		}
	})
}

func TestOrphansAreReapedWhileTheCommandRuns(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("member", gatedMember)
	guard := s.start("run", "--timeout", "1h", "-c", "(./member orphan &); ./member job; exit 7")
	orphan := s.processIn("orphan.in")
	s.untilExists("job.in")
	s.open("orphan")
	s.until("the orphan is reaped", func() bool { return pid.Of(orphan.PID) != orphan })
	s.open("job")
	guard.wait().exits(7).silently()
}

package e2e

import (
	"testing"

	"guard/internal/pid"
)

func TestATimeoutFindsDescendantsInOtherSessions(t *testing.T) {
	t.Parallel()
	withAndWithoutTerminal(t, func(s *sandbox, shell func(string) func() string) {
		s.areDead(s.timesOutOnceReady(shell, `
setsid gate session &
setsid --fork gate daemon
(trap '' TERM HUP; env -i setsid --fork "$(command -v gate)" deaf)
wait`, "session", "daemon", "deaf")...)
		s.ask("").exits(0).silently()
	})
}

func TestATimeoutCatchesDescendantsThatKeepForking(t *testing.T) {
	t.Parallel()
	withAndWithoutTerminal(t, func(s *sandbox, shell func(string) func() string) {
		// Each generation starts the next and leaves, so none is ever a child of the command.
		s.write("hop", "#!/bin/sh\ntrap '' TERM; : >hopping; sleep 0.005; [ -e hop ] && setsid ./hop &")
		mark := "MARK=" + s.dir
		s.timesOutOnceReady(shell, "export "+mark+"; ./hop; until [ -e hopping ]; do sleep 0.01; done; gate parent", "parent")
		if pid.AnyCarries(mark + "\x00") {
			s.t.Error("a descendant survived")
		}
	})
}

func TestOrphansAreReapedWhileTheCommandRuns(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	guard := s.start("run", "--timeout", "1h", "-c", "(gate orphan &); gate job; exit 7")
	orphan := s.processIn("orphan.in")
	s.untilExists("job.in")
	s.open("orphan")
	s.until("the orphan is reaped", func() bool { return pid.Of(orphan.PID) != orphan })
	s.open("job")
	guard.wait().exits(7).silently()
}

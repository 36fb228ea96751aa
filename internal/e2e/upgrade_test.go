package e2e

import (
	"os"
	"strings"
	"testing"
)

// These tests install this build while the last release is at work.

func afterUpgrade(t *testing.T, test func(old, s *sandbox)) {
	t.Parallel()
	released := releasedGuard(t)
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s = s.atMidday()
		test(s.using(released), s)
	})
}

func TestARunOfTheLastReleaseRecordsItsResult(t *testing.T) {
	afterUpgrade(t, func(old, s *sandbox) {
		holder := old.hold("old", "--key", "k", "--once-per", "day", "--concurrency", "2")
		oldWaiter := old.start("run", "--key", "k", "--wait", "forever", "true")
		old.untilWaiting("k", 1)
		s.ask("--concurrency 5").exits(75, "busy")
		s.guard("run", "--key", "other", "--and-key", "k", "true").exits(75, "busy")
		s.guard("pause", "k").exits(125, "older guard", "guard cancel")
		waiter, follower := s.start(onKey("--wait forever --limit 9/1h", "true")...), s.start("wait", "k")
		s.open("old")
		holder.wait().exits(0).silently()
		oldWaiter.wait().exits(0).silently()
		waiter.wait().exits(0).silently()
		follower.wait().exits(0)
		s.ask("--once-per day").exits(75, "period")
		s.hasHistory("k", "succeeded 0", "succeeded 0", "succeeded 0", "rejected period")
		old.ask("").exits(125, "upgrade guard")
	})
}

func TestCancelStopsARunOfTheLastRelease(t *testing.T) {
	afterUpgrade(t, func(old, s *sandbox) {
		holder := old.hold("old", "--key", "k")
		s.guard("cancel", "k").exits(0)
		holder.wait()
		s.hasHistory("k", "failed 143 cancelled")
	})
}

func TestASectionOfTheLastReleaseIsReleased(t *testing.T) {
	afterUpgrade(t, func(old, s *sandbox) {
		old.with("NEW=" + s.binary).sh(`guard acquire --key k --once-per day && "$NEW" release --key k --exit 0`).exits(0).silently()
		s.hasHistory("k", "succeeded 0")
		s.ask("--once-per day").exits(75, "period")
	})
}

func TestJobsOfTheLastReleaseRunWithTheirSecretsAndInOrder(t *testing.T) {
	afterUpgrade(t, func(old, s *sandbox) {
		old = old.with("WORD=<é&>")
		flags := []string{"--no-worker", "--key", "k", "--env", "WORD", "--lock-file", s.path("a"), "--lock-file", s.path("b")}
		first := old.schedule(append(flags, "--in", "0", "-c", `echo "$WORD"; flock -n `+s.path("b")+` true || echo held`)...)
		second := old.schedule(append(flags, "--after", first, "printenv", "WORD")...)
		moved := old.schedule(append(flags, "--in", "1h", "printenv", "WORD")...)
		s.guard("jobs", "k").exits(0).showsLines(first+" pending .*", second+" pending .*", moved+" pending .*")
		s.guard("reschedule", moved, "--in", "0").exits(0)
		s.drainQueue()
		s.guard("wait", first, second, moved).exits(0)
		s.guard("logs", first).prints("<é&>\nheld\n")
		s.guard("logs", second).prints("<é&>\n")
		s.guard("logs", moved).prints("<é&>\n")
	})
}

func TestAWorkerOfTheLastReleaseCarriesOnWhenItsBinaryIsReplaced(t *testing.T) {
	afterUpgrade(t, func(old, s *sandbox) {
		install := func(from string) {
			binary, err := os.ReadFile(from)
			must(s.t, err)
			s.write("bin/new", string(binary))
			must(s.t, os.Rename(s.path("bin/new"), s.path("bin/guard")))
		}
		install(old.binary)
		installed := s.using(s.path("bin/guard"))
		installed.startWorker()
		running := installed.schedule("--key", "k", "--in", "0", "gate", s.path("old"))
		s.untilExists("old.in")
		next := installed.schedule("--key", "k", "--in", "0", "echo", "next")
		install(s.binary)
		s.guard("schedule", "--after", running, "true").exits(125, "an older guard is running")
		s.open("old")
		s.guard("wait", running, next).exits(0)
		if log := s.guard("logs", next).stdout; !strings.HasSuffix(log, "next\n") {
			s.t.Errorf("the second job wrote %q", log)
		}
		s.hasHistory("k", "succeeded 0", "succeeded 0")
	})
}

func TestAKeyKnowsTheJobsThatTheLastReleaseStored(t *testing.T) {
	afterUpgrade(t, func(old, s *sandbox) {
		old = old.with("WORD=old")
		running := old.storeJob(gated("old"), "--key", "k")
		pending := old.storeJob("echo $WORD >>ran", "--key", "k", "--env", "WORD")
		worker := old.startWorker()
		s.untilExists("old.in")
		worker.crash()
		s.guard("cancel", "k").exits(0)
		s.hasJobState(running, "cancelled")
		s.hasJobState(pending, "cancelled")
		// What the last release signed for a rerun still holds, although this one has ended the job.
		s.startWorker()
		s.with("WORD=new").guard("reschedule", pending, "--in", "0").exits(0)
		s.guard("wait", "k").exits(0)
		s.hasLines("ran", "new")
	})
}

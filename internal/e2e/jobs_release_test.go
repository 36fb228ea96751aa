package e2e

import (
	"strings"
	"testing"
)

func TestPlainJobsGoBothWaysBetweenTheReleaseAndThisBuild(t *testing.T) {
	t.Parallel()
	released := releasedGuard(t)
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s = s.with("WORD=<é&>")
		old := s.using(released)
		for _, pair := range [][2]*sandbox{{old, s}, {s, old}} {
			flags := []string{"--key", "k", "--env", "WORD", "--limit", "9/1h", "--expire", "1h"}
			plain := pair[0].storeJob(`echo "$WORD"`, flags...)
			moved := pair[0].schedule(append(flags, "--no-worker", "--in", "1h", "--replace=false", "printenv", "WORD")...)
			s.guard("reschedule", moved, "--in", "0").exits(0)
			pair[1].drainQueue()
			for _, id := range []string{plain, moved} {
				pair[0].guard("wait", id).exits(0)
				pair[0].guard("logs", id).prints("<é&>\n")
			}
		}
	})
}

func TestJobOfTheNewFormatGetsANewWorkerBesideTheReleases(t *testing.T) {
	t.Parallel()
	released := releasedGuard(t)
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.using(released).startWorker()
		running := s.schedule("--in", "0", "gate", "old")
		s.untilExists("old.in")
		s.guard("schedule", "--after", running, "true").exits(125, "an older guard is running")
		s.open("old")
		s.guard("wait", running).exits(0)
		if workers := s.backgroundWorkers(); len(workers) > 0 {
			s.t.Fatal("a plain job got a second worker")
		}

		first := s.schedule("--in", "1h", "true")
		r := s.guard("schedule", "--after", first, "--success-exit", "3", "-c", "exit 3").exits(0)
		if s.redis != nil {
			r.exits(0, "every running worker is of an older guard")
			s.startWorker()
		}
		s.guard("reschedule", first, "--in", "0").exits(0)
		s.guard("wait", strings.TrimSpace(r.stdout)).exits(0)
	})
}

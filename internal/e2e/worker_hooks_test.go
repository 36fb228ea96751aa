package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestAJobsHookRunsOnceThoughTheStoreFailsMeanwhile(t *testing.T) {
	t.Parallel()
	slow(t)
	s := newSandbox(t)
	id := s.storeJob("exit 3", "--key", "k", "--on-failure", "echo hook >>hooks")
	must(t, os.RemoveAll(s.path("state/keys")))
	s.write("state/keys", "")
	worker := s.startWorker("--until-idle")
	s.until("the worker meets the fault", func() bool {
		return !worker.running() || strings.Contains(worker.soFar().stderr+s.guard("jobs").stdout, s.path("state/keys"))
	})
	must(t, os.Remove(s.path("state/keys")))
	worker.wait().exits(0)
	s.hasJobState(id, "failed")
	s.hasLines("hooks", "hook")
}

func TestARefusedJobsHookDelaysNoOtherJob(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		s.startWorker()
		s.hold("holder", "--key", "k")
		// A busy machine may hold up any one round, and a worker that waits for the hook holds up all.
		var delays []time.Duration
		for round := range 8 {
			hook := fmt.Sprint("hook", round)
			refused := s.storeJob("true", "--key", "k", "--wait", "0", "--hook-timeout", "1d", "--on-rejected", "gate "+hook)
			s.untilExists(hook + ".in")
			other := s.storeJob("true", "--key", "other")
			s.guard("wait", other).exits(0)
			s.open(hook)
			s.guard("wait", refused).exits(75)
			job := s.job(other)
			delays = append(delays, job.StartedAt.Sub(job.DueAt))
			if delays[round] < 500*time.Millisecond {
				return
			}
		}
		t.Errorf("another key's jobs were late by %v", delays)
	})
}

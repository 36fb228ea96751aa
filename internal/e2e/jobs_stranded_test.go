package e2e

import (
	"strings"
	"testing"
)

// strand schedules a script for now, and leaves it with no worker, as a reboot or a kill would.
func (s *sandbox) strand(key, script string) string {
	s.t.Helper()
	s.guard("pause", key).exits(0)
	id := s.schedule("--key", key, "--in", "0", "-c", script)
	workers := s.backgroundWorkers()
	s.kill(workers[len(workers)-1])
	s.guard("resume", key).exits(0)
	return id
}

func TestOrdinaryCallsStartAWorkerForAStrandedJob(t *testing.T) {
	t.Parallel()
	for _, call := range []string{
		"guard run --key other true",
		"guard run --key other --defer true",
		"guard acquire --key other",
		"guard schedule -q --in 1h true",
	} {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			id := s.strand("k", "touch ran")
			s.sh("id=" + id + "; " + call).exits(0).silently()
			s.untilExists("ran")
		})
	}
}

func TestCallsThatOnlyLookStartNoWorker(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	id := s.strand("k", "touch ran")
	s.sh("guard status; guard check; guard jobs; guard logs " + id + "; guard run --dry-run true")
	if workers := s.backgroundWorkers(); len(workers) != 1 {
		t.Errorf("the workers were %v", workers)
	}
}

func TestJobWithNoWorkerGetsNoneFromOtherCalls(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.storeJob("touch ran")
	s.guard("run", "true").exits(0)
	s.sh("guard acquire --key k").exits(0)
	s.guard("wait", "--all", "--timeout", "100ms").exits(124)
	if workers := s.backgroundWorkers(); len(workers) != 0 {
		t.Errorf("the workers were %v", workers)
	}
}

func TestRunThatStartsAWorkerStaysInvisibleAndSharesNothingWithIt(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	id := s.strand("k", gated("job"))
	// The substitution ends only when every copy of its pipe is closed.
	s.sh(`out=$(guard run --timeout 1h -c 'echo passed on >&7' 7>&1); echo "$out"`).exits(0).prints("passed on\n")
	s.untilExists("job.in")
	s.open("job")
	s.guard("wait", id).exits(0)
}

func TestTimeoutOfARunSparesTheJobThatItRevived(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	id := s.strand("k", gated("job"))
	s.guard("run", "--timeout", "300ms", "sleep", "600").exits(124)
	s.untilExists("job.in")
	s.open("job")
	s.guard("wait", id).exits(0)
}

func TestJobIsRevivedBesideAWorkerThatCannotRunIt(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	id := s.strand("k", "touch ran")
	s.sh("ulimit -f 4096; guard schedule -q --in 1h true").exits(0)
	s.until("the job has run", func() bool {
		s.guard("run", "true").exits(0)
		return s.exists("ran")
	})
	if !strings.Contains(s.workerLog(), "job "+id+" is left to a worker") {
		t.Errorf("the log is:\n%s", s.workerLog())
	}
}

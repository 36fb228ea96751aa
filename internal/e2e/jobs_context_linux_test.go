package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

const showContext = `nice; ulimit -S -n; ulimit -f; grep NoNewPrivs /proc/self/status`

func needs(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
}

func TestJobHasItsOwnCallersNicenessAndLimits(t *testing.T) {
	t.Parallel()
	needs(t, "setpriv")
	callers := []string{"", "ulimit -S -n 200; nice -n 3", "ulimit -f 64; nice -n 7", "setpriv --no-new-privs"}
	for _, first := range callers {
		t.Run("worker started by "+first, func(t *testing.T) {
			t.Parallel()
			s := newSandbox(t)
			s.write("show", "#!/bin/sh\n"+showContext+"\n")
			s.sh(first + " guard schedule -q --in 1h true").exits(0)
			for _, caller := range callers {
				id := strings.TrimSpace(s.sh(caller + " guard schedule -q --in 0 ./show").exits(0).stdout)
				s.guard("wait", id).exits(0)
				s.guard("logs", id).prints(s.sh(caller + " ./show").stdout)
			}
		})
	}
}

func TestJobRunsInItsCallersMountsAndTheirWorkerThenLeaves(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("data/file", "outside\n")
	inside := func(script string) string {
		return strings.TrimSpace(s.inNamespaces(0, "mount -t tmpfs private data", "echo inside >data/file; "+script).exits(0).stdout)
	}
	later := inside("guard schedule -q --in 1h cat data/file")
	s.guard("logs", "-f", s.schedule("--in", "0", "cat", "data/file")).prints("outside\n")
	s.guard("logs", "-f", inside("guard schedule -q --in 0 cat data/file")).prints("inside\n")
	workers := s.backgroundWorkers()
	if len(workers) != 3 {
		t.Fatalf("three contexts had %d workers", len(workers))
	}
	s.untilDead(workers[1:]...)
	s.guard("reschedule", later, "--in", "0").exits(0)
	s.guard("logs", "-f", later).prints("inside\n")
}

func TestJobWhoseContextHasNoWorkerWaitsForOneStartedByHand(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.schedule("--in", "1h", "true")
	r := s.inNamespaces(0, "mount -t tmpfs private /mnt", "guard schedule -q --no-worker --in 0 true")
	id := strings.TrimSpace(r.exits(0, "no running worker has its caller's namespaces").stdout)
	s.guard("jobs").exits(0, "no running worker has").showsLines(id + ` .*waiting: no running worker has its caller's namespaces.*`)
	s.startWorker()
	s.guard("wait", id).exits(0)
	if log := s.guard("logs", id).stdout; !strings.Contains(log, "not its caller's") {
		t.Errorf("the log is %q", log)
	}
}

func TestDependantIsRunByItsOwnWorkerAfterAnothersJob(t *testing.T) {
	t.Parallel()
	needs(t, "setpriv")
	s := newSandbox(t)
	first := s.schedule("--in", "0", "gate", "first")
	s.untilExists("first.in")
	id := strings.TrimSpace(s.sh("setpriv --no-new-privs guard schedule --after " + first + " grep -c 'NoNewPrivs:.1' /proc/self/status").exits(0).stdout)
	s.open("first")
	s.guard("logs", "-f", id).prints("1\n")
}

func TestWorkerStartedByHandSaysWhatItCannotGive(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	if os.Geteuid() == 0 {
		must(t, os.Chmod(s.dir, 0o777))
		s = s.asUser(54330)
	}
	id := s.storeJob("true")
	s.sh("ulimit -f 4096; nice -n 1 guard worker --until-idle").exits(0)
	if log := s.guard("logs", id).stdout; !strings.Contains(log, "worker's lower limit on fsize") {
		t.Errorf("the log is %q", log)
	}
	s.hasJobState(id, "succeeded")
}

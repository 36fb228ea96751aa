package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"guard/internal/state"
	"guard/internal/state/filestore"
)

func TestWaitingJobsTakeFewOfAWorkersThreadsAndDescriptors(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	s.sh(`for i in $(seq 100); do guard run -k k$i true && guard schedule -q --no-worker --in 0 -k k$i --cooldown 1h true || exit; done`).exits(0)
	free := s.storeJob("true")
	worker := s.startShell("ulimit -n 64; exec guard worker")
	worker.untilSays("is ready")
	s.guard("wait", free).exits(0)
	if threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", worker.pid())); err != nil || len(threads) > 80 {
		t.Errorf("the worker has %d threads (%v)", len(threads), err)
	}
	if said := worker.soFar().stderr; strings.Contains(said, "warning") {
		t.Error(said)
	}
}

func TestJobThatCannotForkStaysPendingUntilItCan(t *testing.T) {
	slow(t)
	t.Parallel()
	root := newSandbox(t)
	must(t, os.Chmod(root.dir, 0o777))
	s := root.asUser(54331)
	worker := s.startWorker()
	// The worker has its threads once it has run a job.
	s.guard("wait", s.storeJob("true")).exits(0)
	// Only the same user may change a limit without a capability.
	needs(t, "prlimit")
	s.launch(s.command("prlimit", "--pid", strconv.Itoa(worker.pid()), "--nproc=0:")).wait().exits(0)
	id := s.storeJob("echo ran >>runs")
	s.until("the worker meets the shortage", func() bool { return !worker.running() || strings.Contains(worker.soFar().stderr, "job "+id+":") })
	s.hasJobState(id, "pending")
	// Go may end the worker for want of a thread, which loses no job either.
	worker.crash()
	s.drainQueue()
	s.hasLines("runs", "ran")
}

func TestJobThatFillsTheDiskCanBeCancelled(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	must(t, os.Mkdir(s.stateDir, 0o700))
	s.inNamespaces(0, "mount -t tmpfs -o size=2m small state", `
		id=$(guard schedule -q --in 0 -c 'head -c 4000000 /dev/zero; exec gate chatty')
		until [ -e chatty.in ]; do sleep 0.02; done
		guard cancel $id && guard prune --idle 0 >/dev/null && guard run echo room`).exits(0).prints("room\n")
}

func TestShardOfAStoppedGuardHoldsUpNoOtherJob(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	stuck := s.storeJob("true", "--key", "stuck")
	shardOf := func(id string) string { return filepath.Dir(s.jobRecordPath(id)) }
	free := s.storeJob("echo free >>runs", "--key", "free")
	for shardOf(free) == shardOf(stuck) {
		s.guard("cancel", free).exits(0)
		free = s.storeJob("echo free >>runs", "--key", "free")
	}
	locked, release := make(chan struct{}), make(chan struct{})
	go func() {
		_, _ = state.UpdateOne(t.Context(), filestore.New(s.stateDir), state.Ref{Kind: state.Jobs, Name: stuck}, func(state.Snapshot) (state.Change, error) {
			close(locked)
			<-release
			return state.Change{}, nil
		})
	}()
	<-locked
	s.startWorker()
	s.untilExists("runs")
	s.hasJobState(stuck, "pending")
	close(release)
	s.guard("wait", stuck, free).exits(0)
}

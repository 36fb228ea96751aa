package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"
)

func TestJobsListsSoonestFirstAndEndedOnesOnRequest(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard("jobs", "--json").exits(0).prints("[]\n").silently()
	s.startWorker()
	ended := s.storeJob("exit 3", "--key", "k")
	s.guard("wait", ended).exits(3)
	later, sooner := s.schedule("--in", "2h", "echo", "a b\x1b[2J"), s.schedule("--in", "1h", "true")
	running := s.storeJob(gated("job"))
	s.untilExists("job.in")

	listed := func(flags ...string) (rows []string) {
		r := s.guard(append([]string{"jobs"}, flags...)...).exits(0).silently()
		if !strings.Contains(r.stdout, `echo 'a b\x1b[2J'`) {
			t.Errorf("want the command quoted and escaped from %s", r)
		}
		for line := range strings.Lines(r.stdout) {
			rows = append(rows, strings.Join(strings.Fields(line)[:2], " "))
		}
		return rows[1:]
	}
	want := []string{ended + " failed", running + " running", sooner + " pending", later + " pending"}
	if got, all := listed(), listed("--all"); !slices.Equal(got, want[1:]) || !slices.Equal(all, want) {
		t.Errorf("listed %q, and with --all %q; want %q", got, all, want)
	}
	if job := s.job(ended); job.Key != "k" || job.Command != "sh -c 'exit 3'" || *job.ExitCode != 3 || s.job(sooner).ExitCode != nil {
		t.Errorf("got %+v", s.jobs())
	}
}

func TestPendingJobsWithNoWorkerAreWarnedOf(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	id := s.schedule("--no-worker", "--in", "1h", "true")
	waiter := s.start("wait", id)
	s.guard("jobs").exits(0, "no worker is running", "guard worker")
	waiter.untilSays("no worker is running")
	s.schedule("--in", "1h", "true")
	s.guard("jobs").exits(0).silently()
	s.kill(s.backgroundWorkers()[0])
	s.guard("jobs").exits(0, "no worker is running")
	s.schedule("--in", "1h", "true")
	s.guard("jobs").exits(0).silently()
}

func TestWaitGivesTheStatusOfTheFirstJobThatDidNotSucceed(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("vanishes", "")
	good, bad, killed := s.storeJob("true"), s.storeJob("exit 3"), s.storeJob("kill -KILL $$")
	missing := s.schedule("--no-worker", "--in", "0", "./vanishes")
	s.sh("rm vanishes").exits(0)
	waiter := s.start("wait", good, bad, killed)
	s.drainQueue()
	waiter.wait().exits(3)
	s.guard("wait", " "+strings.ToUpper(good)).exits(0).prints("").silently()
	s.guard("wait", killed, bad).exits(128 + int(syscall.SIGKILL))
	s.guard("wait", missing).exits(127, "vanishes")
	s.guard("wait", s.storeJob("never runs"), "zzzzzz").exits(1, "no such job", "zzzzzz")
}

func TestLogsFollowsAJobFromPendingToItsEnd(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	id := s.storeJob("echo before; " + gated("job") + "; head -c 200000 /dev/zero; printf '\\377'; exit 3")
	s.guard("logs", id).exits(0).prints("")
	follower := s.start("logs", "-f", id)
	s.startWorker()
	s.until("the first line is shown", func() bool { return follower.soFar().stdout == "before\n" })
	s.guard("logs", id).exits(0).prints("before\n")
	s.open("job")
	whole := "before\n" + strings.Repeat("\x00", 200000) + "\xff"
	follower.wait().exits(0).prints(whole)
	s.guard("logs", "-f", id).exits(0).prints(whole)
	s.guard("logs", "../x").exits(1, "no such job")
}

func TestJobEndsThoughItLeavesADaemon(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("daemon", gated("daemon"))
	id := s.storeJob("sh daemon &")
	s.drainQueue()
	s.guard("logs", "-f", id).exits(0)
	s.guard("wait", id).exits(0)
	s.kill(s.processIn("daemon.in"))
}

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
	"guard/internal/testkit/redistest"
)

func TestRedisJobWaitsForAWorkerStartedByHand(t *testing.T) {
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{Password: "pw"})
	scheduled := f.near.with("SENT=sent", "UNSENT=unsent").
		guard("schedule", "--in", "0", "--env", "SENT", "-c", `echo "$PWD $OWN $SENT $(printenv UNSENT || echo no) ${GUARD_QUEUE_SECRET-no}"; exit 3`).
		exits(0, "worker")
	id := strings.TrimSpace(scheduled.stdout)
	if job := f.far.job(id); job.State != "pending" {
		t.Fatalf("with no worker, the job is %s", job.State)
	}

	workerHost := f.far.with("OWN=own")
	workerHost.dir = f.far.path("elsewhere")
	must(t, os.Mkdir(workerHost.dir, 0o755))
	workerHost.guard("worker", "--until-idle").exits(0)
	f.near.guard("wait", id).exits(3)
	f.near.guard("logs", id).exits(0).prints(f.near.dir + " own sent no no\n")

	f.far.startWorker()
	f.near.guard("schedule", "--in", "1h", "--quiet", "true").exits(0).silently()
}

func TestRedisQueueNeedsItsSecret(t *testing.T) {
	t.Parallel()
	s := newRedisFleet(t, redistest.Options{}).near
	s.guard("run", "--key", "k", "--cooldown", "1h", "true").exits(0)
	s = s.with("GUARD_QUEUE_SECRET")
	s.guard("schedule", "--in", "0", "true").exits(125, "GUARD_QUEUE_SECRET")
	s.guard("run", "--key", "k", "--cooldown", "1h", "--defer", "true").exits(125, "GUARD_QUEUE_SECRET")
	s.guard("worker", "--until-idle").exits(125, "GUARD_QUEUE_SECRET")
}

func TestRedisWorkerSkipsJobsThatItDidNotSign(t *testing.T) {
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	foreign := f.near.with("GUARD_QUEUE_SECRET=another").schedule("--in", "0", "touch", "foreign")
	altered := f.near.schedule("--in", "0", "touch", "original")
	key := "guard:{queue}:jobs:" + altered
	data, err := f.server.Strings("HMGET", key, "data")
	must(t, err)
	_, err = f.server.Do("HSET", key, "data", strings.ReplaceAll(data[0], "original", "altered"))
	must(t, err)
	f.near.schedule("--in", "0", "touch", "signed")

	f.far.guard("worker", "--until-idle").exits(0, foreign, altered, "signature")
	for name, want := range map[string]bool{"foreign": false, "original": false, "altered": false, "signed": true} {
		if f.far.exists(name) != want {
			t.Errorf("the %s job ran = %v", name, !want)
		}
	}
}

func TestRedisWorkersShareTheJobsAndRunEachOnce(t *testing.T) {
	slow(t)
	t.Parallel()
	s, cluster := newSandbox(t), redistest.NewCluster(t, steadyCluster)
	for _, node := range cluster.Nodes {
		s.hostOn(node.URL()).startWorker("--workers", "2")
	}
	s = s.hostOn(cluster.URL())
	var ids, want []string
	for i := range 20 {
		want = append(want, fmt.Sprintf("%02d", i))
		ids = append(ids, s.schedule("--in", "100ms", "--key", fmt.Sprint("k", i%7), "-c", "echo >>runs "+want[i]))
	}
	s.guard(append([]string{"wait"}, ids...)...).exits(0)
	if got := slices.Sorted(slices.Values(s.lines("runs"))); !slices.Equal(got, want) {
		t.Errorf("the runs were %v", got)
	}
}

func TestRedisJobIsFollowedAndCancelledFromAnotherHost(t *testing.T) {
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	f.far.startWorker()
	id := f.near.schedule("--in", "0", "-c", "echo begun; "+gated("job"))
	follower := f.near.start("logs", "-f", id)
	f.near.until("the output shows", func() bool { return follower.soFar().stdout == "begun\n" })
	f.near.guard("cancel", id).exits(0)
	follower.wait().exits(0)
	if job := f.near.job(id); job.State != "cancelled" {
		t.Errorf("the job is %s", job.State)
	}
}

func TestRedisKeepsTheTailOfALongOutput(t *testing.T) {
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	id := f.near.schedule("--in", "0", "seq", "500000")
	f.far.guard("worker", "--until-idle").exits(0)
	if tail := f.near.guard("logs", id).exits(0).stdout; len(tail) != 1<<20 || !strings.HasSuffix(tail, "\n499999\n500000\n") {
		t.Errorf("the log has %d bytes, or the wrong end", len(tail))
	}
}

func TestRedisJobOfALostHostIsNotRepeated(t *testing.T) {
	slow(t)
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	lost := f.far.startWorker("--lease", redisLease.String())
	id := f.near.schedule("--in", "0", "-c", "echo >>runs ran; "+gated("job"))
	f.near.untilExists("job.in")
	f.proxy.Close()
	lost.signal(syscall.SIGKILL)

	f.near.guard("worker", "--until-idle").exits(0)
	if job, runs := f.near.job(id), len(f.near.lines("runs")); job.State != "interrupted" || runs != 1 {
		t.Errorf("the job is %s after %d runs", job.State, runs)
	}
}

func TestRedisWorkerComesBackAfterALongOutage(t *testing.T) {
	slow(t)
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	worker := f.far.startWorker("--lease", redisLease.String())
	f.proxy.Cut()
	worker.untilSays("unavailable")
	id := f.near.schedule("--in", "0", "true")
	f.proxy.Restore()
	f.near.guard("wait", id).exits(0)
}

func TestRedisDeferredCallsOfManyHostsCollapse(t *testing.T) {
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	holder := f.near.hold("holder", "--key", "k")
	for i, host := range []*sandbox{f.near, f.far, f.near, f.far} {
		host.guard("run", "--key", "k", "--defer", "--replace", "-c", fmt.Sprint("echo >>runs call", i)).exits(0)
	}
	worker := f.far.startWorker("--until-idle")
	f.near.open("holder")
	holder.wait().exits(0)
	worker.wait().exits(0)
	if runs := f.near.lines("runs"); !slices.Equal(runs, []string{"call3"}) {
		t.Errorf("the runs were %v, want only the latest", runs)
	}
}

func TestRedisScheduleWarnsWhenNoWorkerSharesItsSecret(t *testing.T) {
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	f.near.startWorker()
	other := f.near.with("GUARD_QUEUE_SECRET=another")
	other.guard("schedule", "-q", "--in", "1h", "true").exits(0, "is stored, but", "GUARD_QUEUE_SECRET")
	other.startWorker()
	other.guard("schedule", "-q", "--in", "1h", "true").exits(0).silently()
}

func TestRedisScheduleNamesAJobThatMayHaveBeenStored(t *testing.T) {
	slow(t)
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	swallowed := f.proxy.SwallowReply(`"due":`)
	scheduler := f.far.start("schedule", "--in", "1h", "true")
	<-swallowed
	f.proxy.Blackhole()
	r := scheduler.wait()
	// The outage may come too late, on a stalled machine, to keep the second request from its answer.
	if id := f.near.jobs()[0].ID; r.status != 0 {
		r.exits(125, "may have been stored", "job "+id)
	}
}

func TestRedisJobKeepsTheLeaseThatItWasScheduledWith(t *testing.T) {
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	f.near.startWorker("--lease", "1h")
	id := f.near.schedule("--in", "0", "--key", "k", "--lease", "100d", "--forget-after", "0", "-c", gated("job"))
	f.near.untilExists("job.in")
	reply, err := f.server.Do("TTL", redisKey)
	must(t, err)
	if seconds, err := reply.AsInt64(); err != nil || seconds < 99*24*60*60 {
		t.Errorf("the key is held for %d s (%v), want 100 days", seconds, err)
	}
	f.near.open("job")
	f.near.guard("wait", id).exits(0)
}

func TestRedisWaitTimesOutBeforeItsFirstAnswer(t *testing.T) {
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	f.proxy.Blackhole()
	f.far.guard("wait", "--timeout", "50ms", "k").exits(124, "gave up")
}

func TestRedisWaitAndLogsOutlastAnOutage(t *testing.T) {
	slow(t)
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	id := f.near.schedule("--in", "0", "-c", "echo done; exit 3")
	waiter, follower := f.far.start("wait", id), f.far.start("logs", "-f", id)
	bothSay := func(phrase string) {
		f.near.until("both say "+phrase, func() bool {
			return strings.Contains(waiter.soFar().stderr, phrase) && strings.Contains(follower.soFar().stderr, phrase)
		})
	}
	bothSay("no worker")
	f.proxy.Cut()
	bothSay("still waiting")
	f.proxy.Restore()
	f.near.drainQueue()
	waiter.wait().exits(3)
	follower.wait().exits(0).prints("done\n")
}

func TestRedisDeferSaysWhereTheJobWillRun(t *testing.T) {
	t.Parallel()
	s := newRedisFleet(t, redistest.Options{}).near
	s.guard("pause", "k").exits(0)
	s.guard("run", "--defer", "--key", "k", "true").exits(0, "deferred as job")
}

func TestRedisJobOutlivesAKilledGuardAroundItsWorker(t *testing.T) {
	t.Parallel()
	s := newRedisFleet(t, redistest.Options{}).near
	around := s.start("run", "--key", "worker", "-c", "echo $$ >worker.pid; mv worker.pid worker.in; exec guard worker")
	id := s.schedule("--in", "0", "-c", gated("job"))
	s.untilExists("job.in")
	worker := s.processIn("worker.in")
	around.signal(syscall.SIGKILL)
	s.until("the worker and its tether have gone", func() bool {
		return !alive(worker) && !slices.ContainsFunc(pid.All(), func(p pid.Process) bool {
			session, _ := unix.Getsid(p.PID)
			return session == around.pid() && !p.Zombie
		})
	})
	s.open("job")
	s.guard("wait", id).exits(0)
}

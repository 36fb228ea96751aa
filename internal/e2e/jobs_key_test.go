package e2e

import (
	"os"
	"strconv"
	"strings"
	"testing"

	"guard/internal/testkit/redistest"
)

// These tests treat a key's jobs as a whole: cancelling, replacing and awaiting them.

// storeJobs stores many jobs that each add a line to "ran".
func (s *sandbox) storeJobs(count int, flags string) {
	s.t.Helper()
	s.sh("seq " + strconv.Itoa(count) + " | xargs -P4 -I@ guard schedule -q --no-worker " + flags + " -c 'echo @ >>ran' >/dev/null").exits(0)
}

func TestCancelOfAKeyLetsNoPendingJobStart(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		s.storeJob(gated("first"), "--key", "k")
		s.storeJobs(20, "--key k --in 0")
		s.storeJob("echo further >>ran", "--key", "other", "--and-key", "k")
		s.startWorker()
		s.untilExists("first.in")
		s.guard("cancel", "k").exits(0).silently()
		if pending := s.pendingJobs(); s.exists("ran") || len(pending) > 0 {
			t.Errorf("%q ran, and %d jobs are pending", s.lines("ran"), len(pending))
		}
		if rows := s.history("k"); len(rows) != 21 {
			t.Errorf("21 jobs left %d rows", len(rows))
		}
	})
}

func TestASlowCancelHoldsBackTheJobsThatItHasYetToReach(t *testing.T) {
	slow(t)
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	first := f.near.storeJob(gated("first"), "--key", "k")
	f.near.storeJobs(5, "--key k --in 0")
	f.near.startWorker()
	f.near.untilExists("first.in")
	// The first withdrawal is the first request with this word.
	held, deliver := f.proxy.HoldRequest("cancelled")
	cancel := f.far.start("cancel", "k")
	<-held
	f.near.open("first")
	f.near.guard("wait", first).exits(0)
	// The worker takes jobs in order, so it has tried those of k by the time that this one has run.
	f.near.guard("wait", f.near.storeJob("true", "--key", "later")).exits(0)
	deliver()
	cancel.wait().exits(0)
	if f.near.exists("ran") {
		t.Errorf("%q ran during the cancel", f.near.lines("ran"))
	}
	f.near.guard("wait", f.near.storeJob("true", "--key", "k")).exits(0)
}

func TestReplaceReachesEveryPendingJob(t *testing.T) {
	slow(t)
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		s.storeJobs(110, "--key k --in 1h")
		last := s.storeJob("true", "--key", "k", "--replace")
		if jobs := s.jobs(); len(jobs) != 1 || jobs[0].ID != last {
			t.Errorf("%d jobs are left, want only %s", len(jobs), last)
		}
	})
}

func TestCommandsOnOneKeyReadNoOtherJob(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	must(t, os.WriteFile(s.jobRecordPath(s.storeJob("true", "--key", "other")), []byte("damaged"), 0o600))
	s.guard("jobs").exits(0, "damaged")
	s.storeJob("true", "--key", "k")
	s.storeJob("true", "--key", "k", "--replace")
	for _, args := range [][]string{{"jobs", "k"}, {"status", "k"}, {"cancel", "k"}, {"wait", "k"}} {
		if r := s.guard(args...); strings.Contains(r.stderr, "damaged") {
			t.Errorf("another key's job was read: %s", r)
		}
	}
}

func TestCommandsOnOneKeyDoNotScanRedis(t *testing.T) {
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	f.near.storeJob("true", "--key", "k")
	f.near.storeJob("true", "--key", "k", "--replace")
	for _, command := range []string{"jobs", "status", "cancel", "wait"} {
		f.near.guard(command, "k").exits(0)
	}
	if scans := f.server.Calls("scan"); scans > 0 {
		t.Errorf("the server was scanned %d times", scans)
	}
}

func TestCancelOfAKeyNamesTheUserWhoseJobItCannotWithdraw(t *testing.T) {
	t.Parallel()
	const other = 54340
	s := newSandbox(t)
	theirs := s.asUser(other)
	must(t, os.Mkdir(s.stateDir, 0o700))
	must(t, os.Chown(s.stateDir, 0, other))
	must(t, os.Chmod(s.stateDir, 0o770|os.ModeSetgid))
	theirs.ask("--limit 1/1d").exits(0)
	id := theirs.storeJob("true", "--key", "k", "--limit", "1/1d")
	theirs.startWorker()
	s.untilWaiting("k", 1)
	s.guard("cancel", "k").exits(125, id, strconv.Itoa(other))
	theirs.guard("cancel", "k").exits(0)
}

func TestWorkerEndsAJobWhoseRunnerWasKilled(t *testing.T) {
	slow(t)
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		flags, state, row := []string{"--key", "k", "--timeout", "3s"}, "failed", "timeout 124"
		if strings.HasSuffix(t.Name(), "redis") {
			// Under a lease the command dies with its runner.
			flags, state, row = append(flags, "--lease", redisLease.String()), "interrupted", "failed interrupted"
		}
		id := s.storeJob(gated("hung"), flags...)
		worker := s.start("worker", "--until-idle")
		command := s.processIn("hung.in")
		s.killRunner("hung")
		worker.wait().exits(0)
		s.areDead(command)
		s.hasJobState(id, state)
		s.hasHistory("k", row)
	})
}

func TestCancelStopsAJobWhoseRunnerWasKilled(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	id := s.schedule("--key", "k", "--in", "0", "-c", gated("orphan"))
	command := s.processIn("orphan.in")
	s.killRunner("orphan")
	s.hasJobState(id, "running")
	s.guard("cancel", id).exits(0)
	s.areDead(command)
	s.hasJobState(id, "cancelled")
	s.hasHistory("k", "failed cancelled")
}

func TestExpiredJobPingsItsMonitorAndThenLosesItsURL(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		m := s.newMonitor(nil)
		id := s.storeJob("true", "--key", "k", "--expire", "1ms", "--ping", m.url)
		s.until("the job expires", func() bool { return s.job(id).State == "expired" })
		s.guard("check", "k").exits(1)
		s.drainQueue()
		m.hasHeard("75")
		s.hasHistory("k", "expired")
		s.keepsNoPingURL()
	})
}

// untilAwaiting returns once a command on a terminal shows what it waits for, and so has listed its work.
func (s *sandbox) untilAwaiting(words string, args ...string) *terminal {
	s.t.Helper()
	tm := s.onTerminal("guard", args...)
	s.until("the wait shows "+words, func() bool { return strings.Contains(tm.screen(), words) })
	return tm
}

func TestWaitGoesOnWhenAJobIsPrunedUnderIt(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.startWorker()
		first, pruned := s.storeJob(gated("first"), "--key", "a"), s.storeJob(gated("pruned"), "--key", "b")
		s.storeJob(gated("last")+"; touch ended", "--key", "c")
		waiter := s.untilAwaiting("0 of 3 ended; waiting for job "+first, "wait", "--all")
		s.open("pruned")
		s.guard("wait", pruned).exits(0)
		s.guard("prune", "--idle", "0").exits(0)
		s.open("first")
		s.until("the wait reaches the last job", func() bool { return strings.Contains(waiter.screen(), "2 of 3 ended") })
		s.open("last")
		waiter.wait().exits(125)
		if !strings.Contains(waiter.screen(), "job "+pruned+": its result is unknown") {
			s.t.Error("the wait does not say which result is lost")
		}
	})
}

func TestWaitForAKeyGoesOnToTheJobThatReplacesItsOwn(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.startWorker()
		stale := s.schedule("--key", "k", "--replace", "--in", "1h", "true")
		waiter, another := s.untilAwaiting(stale, "wait", "k"), s.untilAwaiting(stale, "wait", "k")
		s.storeJob("exit 7", "--key", "k", "--replace")
		waiter.wait().exits(7)
		another.wait().exits(7)
	})
}

func TestADueJobWithNoWorkerMakesItsKeyOverdue(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(_ *testing.T, s *sandbox) {
		s.schedule("--no-worker", "--key", "future", "--in", "1h", "true")
		s.guard("check").exits(0)
		s.storeJob("true", "--key", "k")
		s.guard("check").exits(1).showsLines(`overdue: key "k" has a due job and no worker.*`)
		s.guard("check", "k").exits(1)
		s.startWorker()
		s.guard("wait", "k").exits(0)
		s.guard("check").exits(0)
	})
}

func TestAJobsSecretsAreEncryptedOnRedis(t *testing.T) {
	t.Parallel()
	f := newRedisFleet(t, redistest.Options{})
	f.near.with("SENT=hush-one").sh(`echo hush-two | guard schedule -q --no-worker --key k --in 0 --env SENT --env SET=hush-three \
		--ping http://127.0.0.1:1/hush-four -c 'echo $SENT $(cat) $SET >secrets'`).exits(0)
	names, err := f.server.Strings("KEYS", "*")
	must(t, err)
	for _, name := range names {
		// Input is stored in base64, where "aHVzaC" is "hush-".
		if fields, _ := f.server.Strings("HVALS", name); strings.Contains(strings.Join(fields, ""), "hush") || strings.Contains(strings.Join(fields, ""), "aHVzaC") {
			t.Errorf("%s has a secret: %q", name, fields)
		}
	}
	f.near.drainQueue()
	f.near.hasLines("secrets", "hush-one hush-two hush-three")
}

func TestJobsFitEightyColumns(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.hold("holder", "--key", "nightly-backup-of-the-database")
	id := s.storeJob("pg_dump --format=custom --no-owner app | restic backup --stdin --stdin-filename app.dump", "--key", "nightly-backup-of-the-database")
	screen := s.drawnAt(80, "jobs").stdout
	for line := range strings.Lines(screen) {
		if width := len([]rune(strings.TrimRight(line, "\r\n"))); width > 80 {
			t.Errorf("%q has %d columns", line, width)
		}
	}
	for _, want := range []string{id, "pg_dump", "waiting: busy"} {
		if !strings.Contains(screen, want) {
			t.Errorf("%q is missing from\n%s", want, screen)
		}
	}
}

func TestWaitAndLogsStartAWorkerForAJobThatComesDueWithoutOne(t *testing.T) {
	t.Parallel()
	for _, command := range [][]string{{"wait"}, {"logs", "-f"}} {
		s := newSandbox(t)
		s.guard("pause", "k").exits(0)
		id := s.schedule("--key", "k", "--in", "0", "true")
		s.kill(s.backgroundWorkers()[0])
		s.guard("resume", "k").exits(0)
		s.guard(append(command, id)...).exits(0)
		s.hasJobState(id, "succeeded")
	}
}

func TestAJobForWhichNoWorkerHasTheSecretIsOverdue(t *testing.T) {
	t.Parallel()
	s := newRedisFleet(t, redistest.Options{}).near
	s.startWorker()
	s.with("GUARD_QUEUE_SECRET=another").guard("schedule", "--key", "k", "--in", "0", "true").exits(0, "same GUARD_QUEUE_SECRET")
	s.guard("check", "k").exits(1)
	s.guard("jobs", "k").exits(0, "same GUARD_QUEUE_SECRET")
}

func TestAJobOnRedisMustBeSentAVariableThatItUsesInArithmetic(t *testing.T) {
	t.Parallel()
	s := newRedisFleet(t, redistest.Options{}).near.with("N=5")
	s.guard("schedule", "--in", "0", "-c", "echo $(( (1+2) * N ))").exits(125, "--env N")
}

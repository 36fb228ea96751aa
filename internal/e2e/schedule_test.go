package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestScheduledJobRunsByItselfAndNeverEarly(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	before := time.Now()
	r := s.guard("schedule", "--in", "500ms", "-c", `echo "out $GUARD_JOB_ID"; echo err >&2; echo more`).exits(0, "is due at", "UTC")
	if !regexp.MustCompile(`^[0-9a-z]{6}\n$`).MatchString(r.stdout) {
		t.Fatalf("want only a short id from %s", r)
	}
	id := strings.TrimSpace(r.stdout)
	s.guard("wait", id).exits(0).silently()
	s.guard("logs", id).exits(0).prints("out " + id + "\nerr\nmore\n")
	if job := s.jobs()[0]; job.DueAt.Before(before.Add(500*time.Millisecond)) || job.StartedAt.Before(job.DueAt) {
		t.Errorf("scheduled after %s, and early: %+v", before, job)
	}
	s.untilWorkersLeave()
	if log := s.workerLog(); !strings.Contains(log, "job "+id+" ended: succeeded") {
		t.Errorf("the worker's log lacks the job:\n%s", log)
	}
}

func TestScheduleAtAClockTimeAlreadyPastMeansTomorrow(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).with("TZ=Asia/Kolkata")
	past := time.Now().In(time.FixedZone("", 19800)).Add(-80 * time.Minute).Truncate(time.Minute)
	want := past.Add(24 * time.Hour)
	s.guard("schedule", "--no-worker", "--at", past.Format("15:04"), "true").exits(0, want.Format("2006-01-02 15:04:05"), "IST (+05:30)")
	if due := s.jobs()[0].DueAt; !due.Equal(want) {
		t.Errorf("due at %s, want %s", due, want)
	}
}

func TestScheduleMistakeStoresNothing(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).with("TZ=America/New_York")
	// Clocks go forward on the second Sunday of March.
	skipped := time.Date(time.Now().Year()+1, time.March, 8, 2, 30, 0, 0, time.UTC)
	skipped = skipped.AddDate(0, 0, (7-int(skipped.Weekday()))%7)
	for at, cause := range map[string]string{
		"01/02/2031 15:00": "ambiguous", "2001-01-02 15:00": "in the past", "teatime": "unknown word",
		"15:00 EST": "ambiguous", "tomorrow": "time of day is missing", skipped.Format("2006-01-02 15:04"): "daylight saving",
	} {
		s.guard("schedule", "--at", at, "true").exits(125, "--at", at, cause).prints("")
	}
	s.with("TZ=Mars/Olympus").guard("schedule", "--at", "15:00", "true").exits(125, "Mars/Olympus")
	s.guard("schedule", "true").exits(125, "--in", "--at")
	s.guard("schedule", "--in", "1h", "--at", "15:00", "true").exits(125, "exactly one")
	s.guard("schedule", "--in", "1h").exits(125, "no command")
	s.guard("schedule", "--in", "1h", "no-such-program").exits(127, "no-such-program")
	if s.exists("state") {
		t.Error("the state directory was made")
	}
}

func TestJobKeepsItsArgumentsDirectoryEnvironmentAndUmask(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("show", "#!/bin/sh\nprintf '[%s]' \"$@\" \"$(pwd -P)\" \"$VALUE\" \"${WORKERS_OWN-unset}\" \"$(umask)\"; cat\n")
	odd := oddNameOr(s, "two\n\xff", "two\n")
	shells := []struct{ dir, value, umask, id string }{{"one", "a=b\n\xfe\xff c", "0027", ""}, {odd, "", "0277", ""}}
	for i, shell := range shells {
		must(t, os.MkdirAll(s.path(shell.dir), 0o755))
		cmd := s.with("VALUE="+shell.value).command("/bin/sh", "-c", "umask "+shell.umask+`; exec guard schedule --no-worker --in 0 ../show "$@"`,
			"sh", "a b", "", "$HOME", "*", "--help", "\xff")
		cmd.Dir = s.path(shell.dir)
		shells[i].id = strings.TrimSpace(s.launch(cmd).wait().exits(0).stdout)
	}
	s.with("WORKERS_OWN=1", "VALUE=the worker's").drainQueue()
	for _, shell := range shells {
		s.guard("logs", shell.id).prints(fmt.Sprintf("[a b][][$HOME][*][--help][\xff][%s][%s][unset][%s]",
			strings.TrimSuffix(s.path(shell.dir), "\n"), shell.value, shell.umask))
	}
}

// oddNameOr makes a directory whose name is not UTF-8, where the file system allows that.
func oddNameOr(s *sandbox, odd, plain string) string {
	if os.Mkdir(s.path(odd), 0o700) != nil {
		return plain
	}
	return odd
}

func TestJobGetsItsCallersEnvironmentAndGuardsOwnAndNothingElse(t *testing.T) {
	t.Parallel()
	s := newSandbox(t).with("odd.name=\xff", "EMPTY=")
	id := s.with("GUARD_OUTCOME=stale", "GUARD_QUEUE_SECRET=x").schedule("--in", "0", "--key", "k", "env")
	s.guard("wait", id).exits(0)
	got := slices.DeleteFunc(strings.Split(s.guard("logs", id).stdout, "\n"), func(entry string) bool {
		return entry == "" || strings.HasPrefix(entry, "GUARD_RUNS=")
	})
	runID := regexp.MustCompile(`GUARD_RUN_ID=\w+`).FindString(strings.Join(got, " "))
	fence := regexp.MustCompile(`GUARD_FENCE=\d+`).FindString(strings.Join(got, " "))
	if want := slices.Concat(s.env, []string{"GUARD_KEY=k", "GUARD_ATTEMPT=1", "GUARD_JOB_ID=" + id, runID, "GUARD_SLOT=0", fence}); !slices.Equal(got, want) {
		t.Errorf("the environment is\n%q, want\n%q", got, want)
	}
}

func TestJobRunsFromAStateDirectoryWithAnyName(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s = s.with("GUARD_STATE_DIR=" + oddNameOr(s, "st\xffte", "st te"))
	id := s.storeJob("true")
	s.drainQueue()
	s.hasJobState(id, "succeeded")
}

func TestJobWhoseDirectoryIsGoneFailsAndRunsNowhereElse(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	id := strings.TrimSpace(s.sh(`mkdir gone; cd gone; guard schedule --no-worker --in 0 touch "$HOME/ran" && rmdir ../gone`).exits(0).stdout)
	s.drainQueue()
	s.guard("wait", id).exits(125, "failed", s.path("gone"))
	if log := s.guard("logs", id).stdout; !strings.Contains(log, s.path("gone")) || s.exists("ran") {
		t.Errorf("ran: %t; log: %q", s.exists("ran"), log)
	}
}

func TestJobFilesArePrivateAndLoseTheEnvironmentAtTheEnd(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	ids := strings.Fields(s.with("TOKEN=hunter2").sh(`umask 0; set -e
		guard schedule --no-worker --in 0 echo succeeds
		guard schedule --no-worker --in 0 false
		guard schedule --no-worker --in 0 --expire 1ms echo expires
		guard schedule --no-worker --in 1h --key replaced true
		guard schedule --no-worker --in 1h echo cancelled`).exits(0).stdout)
	if paths := s.stateFiles("", "hunter2"); len(paths) != len(ids) {
		t.Fatalf("the environment is in %q, want one file for each job", paths)
	}
	s.guard("cancel", ids[4]).exits(0)
	s.sh("umask 0; guard schedule --replace --in 0 --key replaced true").exits(0)
	s.untilWorkersLeave()
	if paths := s.stateFiles("", "hunter2"); len(paths) > 0 {
		t.Errorf("the environment is still in %q", paths)
	}
	must(t, filepath.WalkDir(s.stateDir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		return err
	}))
}

func TestJitterMovesAJobsDueTime(t *testing.T) {
	t.Parallel()
	onBothStores(t, func(t *testing.T, s *sandbox) {
		before := time.Now()
		for range 4 {
			s.storeJob("true", "--jitter", "1000d")
		}
		jobs := s.jobs()
		if first, last := jobs[0].DueAt, jobs[3].DueAt; first.Before(before) || last.Sub(first) < time.Hour || time.Until(last) > 1001*24*time.Hour {
			t.Errorf("the jobs are due from %s to %s", first, last)
		}
	})
}

func TestJobWaitsForItsLockFile(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.guard("run", "--key", "k", "true").exits(0)
	lock, err := os.Create(s.path("lock"))
	must(t, err)
	defer lock.Close()
	must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	id := s.schedule("--in", "0", "--key", "k", "--lock-file", "lock", "true")
	s.untilWaiting("k", 1)
	must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_UN))
	s.guard("wait", id).exits(0)
}

func TestJobScheduledInsideARunOfItsKeyFollowsThatRun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	outer := s.start("run", "--key", "k", "--timeout", "1h", "-c", "guard schedule --in 0 --key k touch ran; "+gated("outer"))
	s.untilExists("outer.in")
	s.until("the job waits or is warned about", func() bool { return s.status("k").Waiting == 1 || strings.Contains(s.workerLog(), "warning") })
	s.open("outer")
	s.guard("wait", strings.TrimSpace(outer.wait().exits(0).stdout)).exits(0)
	if log := s.workerLog(); strings.Contains(log, "warning") {
		t.Error(log)
	}
}

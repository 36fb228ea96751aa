package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestDamagedJobIsSetAsideAndTheOthersRun(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	var damaged []string
	for _, content := range []string{"", `{"version":1,"state":"pen`, `{"version":1}`} {
		id := s.storeJob("echo damaged >>runs")
		must(t, os.WriteFile(s.jobRecordPath(id), []byte(content), 0o600))
		damaged = append(damaged, "job "+id+" cannot run, and was set aside")
		s.guard("wait", id).exits(125, "damaged")
	}
	must(t, os.Remove(s.jobRecordPath(s.storeJob("echo deleted >>runs"))))
	sound := s.storeJob("echo sound >>runs")
	if r := s.guard("jobs").exits(0, "damaged"); !strings.Contains(r.stdout, sound) {
		t.Errorf("want the sound job from %s", r)
	}
	s.drainQueue().exits(0, damaged...)
	s.hasLines("runs", "sound")
	s.guard("jobs").exits(0).silently()
}

func TestJobOfANewerFormatIsLeftUntouched(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	id := s.storeJob("echo newer >>runs", "--key", "k")
	path := s.jobRecordPath(id)
	data, err := os.ReadFile(path)
	must(t, err)
	newer := strings.Replace(string(data), `"version":1`, `"version":2`, 1)
	must(t, os.WriteFile(path, []byte(newer), 0o600))

	s.storeJob("echo sound >>runs", "--key", "k", "--replace")
	s.drainQueue().exits(0, "job "+id+" is skipped", "upgrade guard")
	s.guard("cancel", id).exits(125, "upgrade guard")
	s.guard("prune").exits(0)
	s.hasLines("runs", "sound")
	if data, _ := os.ReadFile(path); string(data) != newer {
		t.Errorf("the record became %s", data)
	}
}

func TestAnotherUsersJobsAreNeitherSeenNorRun(t *testing.T) {
	t.Parallel()
	const other = 54321
	s := newSandbox(t)
	asOther := s.asUser(other).guard
	must(t, os.Mkdir(s.stateDir, 0o700))
	must(t, os.Chown(s.stateDir, 0, other))
	must(t, os.Chmod(s.stateDir, 0o770))
	own := s.schedule("--no-worker", "--in", "0", "id", "-u")
	theirs := strings.TrimSpace(asOther("schedule", "--no-worker", "--in", "0", "id", "-u").exits(0).stdout)
	if r := s.drainQueue(); strings.Contains(r.stderr, theirs) || len(s.jobs()) != 1 {
		t.Fatalf("root met job %s: %s", theirs, r)
	}
	asOther("logs", own).exits(1, "no such job")
	asOther("worker", "--until-idle").exits(0)
	asOther("logs", theirs).exits(0).prints("54321\n")

	// A queue that someone else owns is not trusted, whatever its name.
	s.storeJob("touch ran")
	must(t, os.Chown(s.queueDir(), other, other))
	s.guard("worker", "--until-idle").exits(125, "must be yours")
	if s.exists("ran") {
		t.Error("the job ran")
	}
}

func TestAListingThatFindsAJobExpiredErasesItsEnvironment(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	id := s.with("TOKEN=hunter2").storeJob("true", "--expire", "1ms")
	s.until("the job expires", func() bool { return s.job(id).State == "expired" })
	if files := s.stateFiles("", "hunter2"); len(files) > 0 {
		t.Errorf("the environment is still in %q", files)
	}
}

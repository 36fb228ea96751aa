package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestRecipeMovingFromFlock(t *testing.T) {
	t.Parallel()
	s, blocks := recipe(t, "Moving from flock", 2)
	s.standIn("sync.sh", "echo synced")
	lock, err := os.Create(s.path("sync.lock"))
	must(t, err)
	defer lock.Close()
	must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	s.sh(blocks[0]).exits(1).silently().prints("")
	waiter := s.startShell(blocks[1])
	s.untilWaiting("sync", 1)
	must(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_UN))
	waiter.wait().exits(0).silently().prints("synced\n")
	s.sh(blocks[0]).exits(0).prints("synced\n")
}

func TestRecipeMovingFromRunOne(t *testing.T) {
	t.Parallel()
	s, blocks := recipe(t, "Moving from run-one", 1)
	s.standIn("sync.sh", gated("$1"))
	first := s.startShell(blocks[0])
	s.untilExists("photos.in")
	s.sh(blocks[0]).exits(75, "busy")
	s.open("music")
	s.sh(strings.ReplaceAll(blocks[0], "photos", "music")).exits(0)
	s.open("photos")
	first.wait().exits(0)
	s.hasLines("sync.sh.calls", "photos", "music")
}

func TestRecipeMovingFromChronic(t *testing.T) {
	t.Parallel()
	s, blocks := recipe(t, "Moving from chronic", 1)
	s.standIn("sync.sh", `echo one; echo two >&2; [ -e a.in ] && exit 3; `+gated("a"))
	first := s.startShell(blocks[0])
	s.untilExists("a.in")
	s.sh(blocks[0]).exits(3, "failed with status 3").inOneLine().prints("one\ntwo\n")
	s.open("a")
	first.wait().exits(0).silently().prints("")
}

func TestRecipeMovingFromARetryLoop(t *testing.T) {
	slow(t)
	t.Parallel()
	s, blocks := recipe(t, "Moving from a retry loop", 1)
	s.standIn("sync.sh", "echo $GUARD_ATTEMPT; [ $GUARD_ATTEMPT = 2 ]")
	s.sh(blocks[0]).exits(0).silently().prints("1\n2\n")
}

func TestRecipeMovingFromAt(t *testing.T) {
	t.Parallel()
	s, blocks := recipe(t, "Moving from at", 2)
	s.standIn("report.sh", "echo report sent")
	s.sh(blocks[0]).exits(0, " 15:00:00 ").showsLines(".* pending .*report.sh")
	// The sandbox is at midday.
	if job := s.jobs()[0]; job.State != "cancelled" || time.Until(job.DueAt) < oneDay || time.Until(job.DueAt) > oneDay+3*time.Hour {
		t.Errorf("got %+v", job)
	}

	// After a reboot there is a job, and no worker.
	id := s.schedule("--no-worker", "--in", "100ms", "report.sh")
	if mail := s.cronMail(blocks[1]); mail != "" {
		t.Errorf("got the mail %q", mail)
	}
	s.guard("wait", id).exits(0)
	s.guard("logs", id).prints("report sent\n")
}

package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

const movingPage = "docs/moving.md"

func TestRecipeMovingFromFlock(t *testing.T) {
	t.Parallel()
	s, blocks := recipeOn(t, movingPage, "Moving from flock", 2)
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

func TestRecipeMovingFromFlock9(t *testing.T) {
	t.Parallel()
	s, blocks := recipeOn(t, movingPage, "Moving from flock 9", 1)
	s.standIn("sync.sh", gated("sync")+"; exit 3")
	s.standIn("report.sh", gated("report"))
	script := s.startShell(blocks[0])
	s.untilExists("sync.in")
	s.guard("run", "--key", "sync", "true").exits(75, "busy")
	s.guard("run", "--lock-file", "sync.lock", "true").exits(75, "busy")
	s.open("sync")
	s.untilExists("report.in")
	s.hasHistory("sync", "failed 3", "rejected busy")
	s.guard("run", "--key", "sync", "--lock-file", "sync.lock", "true").exits(0)
	s.open("report")
	script.wait().exits(0).silently()
}

func TestRecipeMovingFromTimeout(t *testing.T) {
	slow(t)
	t.Parallel()
	s, blocks := recipeOn(t, movingPage, "Moving from timeout", 1)
	s.standIn("sync.sh", `[ ! -e first.in ] || exit 0; `+gated("first"))
	first := s.startShell(blocks[0])
	s.untilExists("first.in")
	s.sh(blocks[0]).exits(0)
	s.open("first")
	first.wait().exits(0)

	// Only INT, or the KILL that follows it, can end this command.
	s.standIn("sync.sh", "trap '' TERM; exec sleep 600")
	s.sh(strings.ReplaceAll(blocks[0], "10m", "500ms")).exits(124, "timed out")
}

func TestRecipeMovingFromRunOne(t *testing.T) {
	t.Parallel()
	s, blocks := recipeOn(t, movingPage, "Moving from run-one", 1)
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
	s, blocks := recipeOn(t, movingPage, "Moving from chronic", 1)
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
	s, blocks := recipeOn(t, movingPage, "Moving from a retry loop", 1)
	s.standIn("sync.sh", "echo $GUARD_ATTEMPT; [ $GUARD_ATTEMPT = 2 ]")
	s.sh(blocks[0]).exits(0, "1\n").prints("2\n")
}

func TestRecipeMovingFromAt(t *testing.T) {
	t.Parallel()
	s, blocks := recipeOn(t, movingPage, "Moving from at", 2)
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

package filestore

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"guard/internal/pid"
	"guard/internal/state"
)

// blockedUpdate waits until another process has the shard of k, and gives the error of an update.
func (f *fixture) blockedUpdate() (err error) {
	until(f.t, "the shard is held", func() bool {
		_, err = state.UpdateOne(briefly(f.t), f, keyRef("k"), unchanged)
		return errors.Is(err, errInterrupted)
	})
	return err
}

func TestAHeldShardNamesItsGuard(t *testing.T) {
	if path := os.Getenv(childVariable); path != "" {
		_, _ = state.UpdateOne(t.Context(), New(path), keyRef("k"), func(state.Snapshot) (state.Change, error) {
			time.Sleep(time.Hour)
			return state.Change{}, nil
		})
	}
	t.Parallel()
	f := newFixture(t)
	child := childOf(t, f.path)
	start(t, child)
	holder := pid.Of(child.Process.Pid)
	until(t, "the holder is named", func() bool { return wantHeld(t, f.blockedUpdate(), errInterrupted).Holder == holder })
	err := f.blockedUpdate()
	if wantHeld(t, err, errInterrupted).Stopped || !strings.Contains(err.Error(), fmt.Sprint("pid ", holder.PID)) {
		t.Errorf("got %v", err)
	}

	must(t, child.Process.Signal(syscall.SIGSTOP))
	until(t, "the holder has stopped", holder.Stopped)
	err = f.blockedUpdate()
	held := wantHeld(t, err, errInterrupted)
	for _, phrase := range []string{"stopped", fmt.Sprint("pid ", holder.PID), "guard resume KEY"} {
		if held.Holder != holder || !held.Stopped || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want %q", err, phrase)
		}
	}
}

func TestAnotherProgramIsNamedButNotTakenForAGuard(t *testing.T) {
	t.Parallel()
	runOrSkip(t, "flock", "--version")
	f := newFixture(t)
	f.change(keyRef("k"), keptFor(time.Hour))
	stranger := exec.Command("flock", "--no-fork", filepath.Dir(f.fileOf("k", "")), "sleep", "999")
	start(t, stranger)
	until(t, "the holder is named", func() bool {
		return strings.Contains(f.blockedUpdate().Error(), fmt.Sprint("pid ", stranger.Process.Pid))
	})
	if err := f.blockedUpdate(); wantHeld(t, err, errInterrupted).Holder != (pid.Identity{}) {
		t.Errorf("got %v", err)
	}
}

func TestNoHolderIsNamedFromAForeignProc(t *testing.T) {
	if ranInChild(t, "unshare", "--pid", "--fork") {
		return
	}
	f := newFixture(t)
	f.holdShard("k")
	if err := f.blockedUpdate(); wantHeld(t, err, errInterrupted).Holder != (pid.Identity{}) || strings.Contains(err.Error(), "(pid") {
		t.Errorf("got %v", err)
	}
}

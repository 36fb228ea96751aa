//go:build linux

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"guard/internal/testkit/redistest"
)

// build never uses the race detector, whose slow start would leave few calls racing.
func build(t *testing.T) (torture, guard string) {
	t.Helper()
	dir := t.TempDir()
	command := exec.Command("go", "build", "-race=false", "-buildvcs=false", "-o", dir, ".", "guard")
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(dir, "torture"), filepath.Join(dir, "guard")
}

func TestCampaign(t *testing.T) {
	if testing.Short() {
		t.Skip("a campaign takes several seconds")
	}
	torture, guard := build(t)
	campaign := func(t *testing.T, store string, flags ...string) (output string, status int) {
		t.Helper()
		if store != onFiles {
			redistest.Require(t)
		}
		// The longer lease keeps a guard that is starved of CPU from counting as a frozen holder.
		command := exec.Command(torture, append([]string{"-guard", guard, "-store", store, "-lease", "4s"}, flags...)...)
		printed, err := command.CombinedOutput()
		if command.ProcessState == nil {
			t.Fatal(err)
		}
		return string(printed), command.ProcessState.ExitCode()
	}
	for _, store := range []string{"files", "redis"} {
		t.Run("promises hold on "+store, func(t *testing.T) {
			output, status := campaign(t, store, "-faults", "200")
			if status != 0 {
				t.Fatalf("status %d\n%s", status, output)
			}
			for _, fault := range []string{"stopped and continued", "waiter stopped as", "worker stopped as", "before its command's timeout", "jobs short of descriptors", "all keys paused", "prerequisite pruned", "backlog of jobs"} {
				if !strings.Contains(output, fault) {
					t.Errorf("no fault says %q\n%s", fault, output)
				}
			}
		})
	}
	for _, store := range []string{onSentinel, onCluster} {
		t.Run("promises hold through failovers of "+store, func(t *testing.T) {
			output, status := campaign(t, store, "-failovers", "1")
			if status != 0 || !strings.Contains(output, " planned failover") || !strings.Contains(output, "unplanned failover") {
				t.Errorf("status %d\n%s", status, output)
			}
		})
	}
	t.Run("a broken lock and a stray signal are noticed", func(t *testing.T) {
		t.Setenv("TMPDIR", t.TempDir())
		output, status := campaign(t, "files", "-faults", "200", "-sabotage", "-drills=false")
		if status != statusViolated || !strings.Contains(output, "VIOLATION slots") || !strings.Contains(output, "VIOLATION bystander") {
			t.Errorf("status %d\n%s", status, output)
		}
	})
}

func TestSignalSparesALaterOwnerOfThePID(t *testing.T) {
	sleeper := exec.Command("sleep", "600")
	if err := sleeper.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = sleeper.Process.Kill(), sleeper.Wait() }()
	found := descendants(os.Getpid())
	if len(found) != 1 || found[0].pid != sleeper.Process.Pid {
		t.Fatalf("the descendants are %v, want only pid %d", found, sleeper.Process.Pid)
	}
	earlier := found[0]
	earlier.start--
	if earlier.signal(syscall.SIGKILL) {
		t.Error("a process with another start time was signalled")
	}
	if !found[0].signal(syscall.SIGKILL) {
		t.Error("the process itself was not signalled")
	}
}

func TestBystanderTellsOfEachSignal(t *testing.T) {
	for want, disturb := range map[string]func(process) bool{
		"":                   process.alive,
		"signal: terminated": func(p process) bool { return p.signal(syscall.SIGTERM) },
		"signal: killed":     func(p process) bool { return p.signal(syscall.SIGKILL) },
		"stopped":            freeze,
	} {
		b, err := newBystander("b", true)
		if err != nil {
			t.Fatal(err)
		}
		p, _ := lookUp(b.cat.Process.Pid)
		reached := disturb(p)
		if got := b.dismiss().Harm; !reached || got != want {
			t.Errorf("got %q, want %q; reached: %t", got, want, reached)
		}
	}
}

func TestMidUpdateIsALockOnADirectory(t *testing.T) {
	self, _ := lookUp(os.Getpid())
	dir := t.TempDir()
	lock := func(path string, flags int) {
		t.Helper()
		file, err := os.OpenFile(path, flags, 0o600)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = file.Close() })
		if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
			t.Fatal(err)
		}
	}
	lock(filepath.Join(dir, "presence"), os.O_CREATE)
	if self.locksAShard() {
		t.Error("a locked file was taken for a shard")
	}
	lock(dir, os.O_RDONLY)
	if !self.locksAShard() {
		t.Error("a locked directory was missed")
	}
}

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
		if store == "redis" {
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
			if output, status := campaign(t, store, "-faults", "300"); status != 0 {
				t.Errorf("status %d\n%s", status, output)
			}
		})
	}
	t.Run("a broken lock is noticed", func(t *testing.T) {
		t.Setenv("TMPDIR", t.TempDir())
		output, status := campaign(t, "files", "-faults", "200", "-sabotage")
		if status != statusViolated || !strings.Contains(output, "VIOLATION slots") {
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

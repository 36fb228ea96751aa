package proc

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"testing"
	"time"

	"guard/internal/pid"
)

// startOrphan runs a script that prints a pid for each of so many descendants. Its stdin lasts as long as the test.
func startOrphan(t *testing.T, script string, count int) (cmd *exec.Cmd, descendants []pid.Identity) {
	t.Helper()
	cmd = exec.Command("sh", "-c", script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = stdin.Close(), cmd.Wait() })
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	for ; err == nil && count > 0; count-- {
		var number int
		_, err = fmt.Fscanln(stdout, &number)
		descendants = append(descendants, pid.Of(number))
	}
	if err != nil {
		t.Fatal(err)
	}
	return cmd, descendants
}

func TestStopOrphanSparesAProcessThatOnlyHasThePid(t *testing.T) {
	cmd, _ := startOrphan(t, "read -r line", 0)
	id := pid.Of(cmd.Process.Pid)
	for _, former := range []pid.Identity{
		{PID: id.PID, Start: id.Start - 1, Realm: id.Realm}, {PID: id.PID, Start: id.Start, Realm: "an earlier boot"}, {PID: id.PID},
	} {
		StopOrphan(t.Context(), former, Limits{}, nil)
	}
	if id.Liveness() != pid.Alive {
		t.Fatal("a stranger was ended")
	}
	StopOrphan(t.Context(), id, Limits{KillAfter: time.Hour}, nil)
	_ = cmd.Wait()
	if status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGTERM {
		t.Errorf("it ended with %v, want TERM", cmd.ProcessState)
	}
}

func TestStopOrphanFindsACommandWhosePidWasNeverNoted(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux shows another process's environment")
	}
	start := func(mark string) pid.Identity {
		_, self := startOrphan(t, "exec env "+pid.MarkVariable+"="+mark+" sh -c 'echo $$; read -r line'", 1)
		return self[0]
	}
	mark := fmt.Sprint("run", os.Getpid())
	command, other := start(mark), start("another"+mark)
	StopOrphan(t.Context(), pid.Identity{}, Limits{Mark: mark}, nil)
	if command.Liveness() != pid.Dead || other.Liveness() != pid.Alive {
		t.Errorf("the command is %v and another run's is %v, want only the first dead", command.Liveness(), other.Liveness())
	}
}

func TestStopOrphanOutlastsTheCommandToEndItsDescendants(t *testing.T) {
	cmd, descendants := startOrphan(t, `exec 3<&0
deaf() { perl -e '$SIG{TERM} = "IGNORE"; $| = 1; setpgrp if @ARGV; print "$$\n"; <STDIN>' "$@" <&3; }
deaf & deaf regrouped & (deaf &); wait`, 3)
	StopOrphan(t.Context(), pid.Of(cmd.Process.Pid), Limits{KillAfter: 20 * time.Millisecond}, nil)
	for _, descendant := range descendants {
		if descendant.Liveness() != pid.Dead {
			t.Errorf("process %d survived", descendant.PID)
		}
	}
}

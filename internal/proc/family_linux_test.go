package proc

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"guard/internal/pid"
)

func TestAStopSparesTheLateOrphanOfAnEarlierDaemon(t *testing.T) {
	daemon := startScript(t, `exec 3<&0
perl -e 'setpgrp; print STDERR "$$\n"; sysread STDIN, $_, 1; exit if fork; print STDERR "$$\n"; <STDIN>' <&3 &`, Setup{Stoppable: true})
	daemon.Wait(t.Context(), Limits{})
	parent := daemon.process(t)

	command := startScript(t, "read -r line", Setup{Stoppable: true})
	_, _ = daemon.stdin.WriteString("\n")
	orphan := daemon.process(t)
	until(t, "the orphan is adopted", func() bool { return parent.Liveness() == pid.Dead })
	if exit := command.Wait(endedContext(), Limits{}); exit.Signal == 0 || orphan.Liveness() != pid.Alive {
		t.Errorf("got %+v, and the orphan is %v", exit, orphan.Liveness())
	}
}

func TestTheTetherFindsTheMarkWithEitherGrep(t *testing.T) {
	for _, name := range []string{"grep", "busybox"} {
		t.Run(name, func(t *testing.T) {
			program, err := exec.LookPath(name)
			if err != nil {
				t.Skip(err)
			}
			dir := t.TempDir()
			if err := os.Symlink(program, filepath.Join(dir, "grep")); err != nil {
				t.Fatal(err)
			}
			mark := "tether" + name + strconv.Itoa(pid.Self().PID) + "at" + strconv.FormatUint(pid.Self().Start, 10)
			marked := exec.Command("sleep", "999")
			marked.Env = []string{"FIRST=1", "MARK=" + mark}
			if err := marked.Start(); err != nil {
				t.Fatal(err)
			}
			until(t, "the mark shows", func() bool { return pid.AnyCarries(mark) })
			tether := exec.Command(shell, "-c", tetherScript, "tether", mark)
			tether.Env, tether.Stdin = []string{"PATH=" + dir}, strings.NewReader("\n")
			_ = tether.Run()
			_ = marked.Process.Signal(syscall.SIGTERM)
			if err := marked.Wait(); err == nil || err.Error() != "signal: killed" {
				t.Errorf("the marked process ended with %v", err)
			}
		})
	}
}

package proc

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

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
			mark := rand.Text()
			marked := exec.Command("sleep", "999")
			marked.Env = []string{"FIRST=1", pid.MarkVariable + "=outer " + mark}
			_, stranger := startOrphan(t, "exec env SUDO_COMMAND="+mark+" "+pid.MarkVariable+`=other sh -c 'echo $$; read -r line'`, 1)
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
			if stranger[0].Liveness() != pid.Alive {
				t.Error("a process that only names the mark was killed")
			}
		})
	}
}

// daemonWith starts a process that ignores TERM, leaves its group and loses its parent, and then prints its pid.
func daemonWith(variable string) string {
	return "env " + variable + ` perl -e '$SIG{TERM} = "IGNORE"; setpgrp; $parent = $$; exit if fork;
select undef, undef, undef, 0.001 while getppid == $parent; print STDERR "$$\n"; <STDIN>'; `
}

func TestACancelFindsADaemonByItsMark(t *testing.T) {
	// An earlier test may have made this process adopt orphans.
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
	mark := rand.Text()
	limits := Limits{Mark: mark, KillAfter: 20 * time.Millisecond}
	text := daemonWith(pid.MarkVariable+"="+mark) + daemonWith("SUDO_COMMAND="+mark) + "read -r line"
	check := func(daemon, stranger pid.Identity) {
		t.Helper()
		if daemon.Liveness() != pid.Dead || stranger.Liveness() != pid.Alive {
			t.Errorf("the marked daemon is %v, and the other %v", daemon.Liveness(), stranger.Liveness())
		}
	}

	cmd, daemons := startOrphan(t, "exec 2>&1; "+text, 2)
	StopOrphan(t.Context(), pid.Of(cmd.Process.Pid), limits, nil)
	check(daemons[0], daemons[1])

	child := startScript(t, text, Setup{})
	daemon, stranger := child.process(t), child.process(t)
	child.Wait(endedContext(), limits)
	check(daemon, stranger)
}

func TestACancelOfAPlainChildEndsItsTreeAndNoOtherChildOfGuard(t *testing.T) {
	_, sibling := startOrphan(t, "echo $$; read -r line", 1)
	// On TERM the script leaves an orphan behind, which has no mark.
	child := startScript(t, `exec 3<&0; trap 'setsid cat <&3 & echo $! >&2; exit' TERM; echo >&2; read -r line`, Setup{})
	child.line(t)
	done := make(chan Exit)
	lost := make(chan time.Time, 1)
	go func() { done <- child.Wait(endedContext(), Limits{KillAfter: time.Hour, Lost: lost}) }()
	orphan := child.process(t)
	lost <- time.Now()
	if exit := <-done; !exit.Cancelled || orphan.Liveness() == pid.Alive || sibling[0].Liveness() != pid.Alive {
		t.Errorf("got %+v; the orphan is %v and the sibling %v", exit, orphan.Liveness(), sibling[0].Liveness())
	}
}

package e2e

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// withHeldOutput runs a command string with its output held.
func (s *sandbox) withHeldOutput(script string, flags ...string) result {
	s.t.Helper()
	return s.guard(append([]string{"run", "-k", "k", "--output-on-failure", "-c", script}, flags...)...)
}

func (s *sandbox) holdsNoOutputFile() {
	s.t.Helper()
	if left, _ := filepath.Glob(s.path("guard-output-*")); len(left) > 0 {
		s.t.Errorf("%q are left", left)
	}
}

func TestHeldOutputIsShownInOrderOnlyOnFailure(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	const chatter = `i=0; while [ $i -lt 200 ]; do echo out$i; echo err$i >&2; i=$((i+1)); done; printf 'a\000\377'; `
	var want strings.Builder
	for i := range 200 {
		fmt.Fprintf(&want, "out%d\nerr%d\n", i, i)
	}
	s.withHeldOutput(chatter + "exit 0").exits(0).silently().prints("")
	s.withHeldOutput(chatter+"exit 3").exits(3, `key "k" failed with status 3`).inOneLine().prints(want.String() + "a\x00\xff")
	s.withHeldOutput("echo dying; kill -TERM $$").diesOf(syscall.SIGTERM).prints("dying\n")
	s.sh(`echo typed | guard run --output-on-failure -c 'cat; false'`).exits(1).prints("typed\n")
	s.holdsNoOutputFile()
}

func TestACommandWritesOnAfterTheGuardThatHeldItsOutputIsKilled(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.withHeldOutput("kill -9 $PPID; head -c 3000000 /dev/zero && touch wrote").diesOf(syscall.SIGKILL)
	s.untilExists("wrote")
}

func TestAJobsLogGoesOnAfterItsRunnerIsKilled(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	id := s.schedule("--in", "0", "-c", "echo before; "+gated("j")+"; echo after")
	s.until("the log begins", func() bool { return s.guard("logs", id).stdout == "before\n" })
	s.killRunner("j")
	s.open("j")
	s.until("the log is whole", func() bool { return s.guard("logs", id).stdout == "before\nafter\n" })
}

func TestHeldOutputDoesNotWaitForADaemonThatNeverStopsWriting(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("daemon", "#!/bin/sh\ntouch writing\nwhile [ -e writing ]; do echo more; done\ntouch survived\n")
	s.withHeldOutput("./daemon & until [ -e writing ]; do sleep 0.01; done").exits(0).silently()
	must(t, os.Remove(s.path("writing")))
	s.untilExists("survived")
}

func TestHeldOutputMayBeLarge(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("flood", "#!/bin/sh\nyes 0123456789 | head -c 30000000\nexit 1\n")
	s.sh("guard run --output-on-failure ./flood | cksum").exits(0, "failed with status 1").inOneLine().prints(s.sh("./flood | cksum").stdout)
	s.sh("guard run -k k --output-on-failure ./flood | head -1").exits(0, "failed with status 1").inOneLine().prints("0123456789\n")
	s.hasHistory("k", "failed 1")
}

func TestHeldOutputDoesNotWaitForADaemon(t *testing.T) {
	slow(t)
	t.Parallel()
	for status, shown := range []string{"", "started\nguard: key \"k\" failed with status 1\n"} {
		s := newSandbox(t)
		s.write("daemon", "#!/bin/sh\n"+gated("d")+"\necho late\ntouch survived\n")
		// The pipe would stay open if the daemon had been given guard's own stdout.
		s.sh(fmt.Sprintf(`guard run -k k --output-on-failure -c './daemon & echo started; exit %d' 2>&1 | cat`, status)).prints(shown)
		s.untilExists("d.in")
		s.guard("run", "-k", "k", "true").exits(0)
		s.open("d")
		s.untilExists("survived")
	}
}

func TestHeldOutputIsShownAfterATimeout(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	// On a slow machine the timeout may come before the first word, which proves nothing.
	var r result
	s.until("the command speaks before its timeout", func() bool {
		r = s.withHeldOutput("echo stuck; touch spoke; sleep 600", "--timeout", "300ms")
		return s.exists("spoke")
	})
	r.exits(124, "timed out").prints("stuck\n")
}

func TestHeldOutputIsShownAfterAnInterrupt(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	p := s.start("run", "--output-on-failure", "-c", "echo working; "+gated("a"))
	s.untilExists("a.in")
	if shown := p.soFar(); shown.stdout != "" {
		t.Errorf("want nothing yet from %s", shown)
	}
	s.holdsNoOutputFile()
	p.signal(syscall.SIGTERM)
	if r := p.wait().diesOf(syscall.SIGTERM); !strings.HasPrefix(r.stdout, "working\n") {
		t.Errorf("want the output from %s", r)
	}
}

func TestHeldOutputIncludesWhatAFilterWritesAfterTheCommandEnds(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	// The filter waits for guard to reap the command. A stalled machine may outlast the wait for the filter.
	const script = `(while kill -0 $$ 2>/dev/null; do :; done; sleep 0.05; echo late) & exit 1`
	s.until("the late line is shown", func() bool { return s.withHeldOutput(script).exits(1).stdout == "late\n" })
}

// startShowing returns a guard that has shown one of 3,000,000 bytes, and waits for the rest to be read.
func (s *sandbox) startShowing() (*process, io.Reader) {
	t := s.t
	reader, writer, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { _ = reader.Close() })
	cmd := s.command("guard", "run", "-k", "k", "--output-on-failure", "--on-failure", "touch hooked", "-c", "head -c 3000000 /dev/zero; exit 1")
	cmd.Stdout = writer
	p := s.launch(cmd)
	must(t, writer.Close())
	_, err = reader.Read(make([]byte, 1))
	must(t, err)
	return p, reader
}

func TestAnInterruptEndsTheShowingOfHeldOutput(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	p, _ := s.startShowing()
	p.signal(syscall.SIGTERM)
	p.wait().diesOf(syscall.SIGTERM)
	s.hasHistory("k", "failed 1")
	if !s.exists("hooked") {
		t.Error("the hook did not run")
	}
}

func TestAUserSignalDoesNotEndTheShowingOfHeldOutput(t *testing.T) {
	t.Parallel()
	p, shown := newSandbox(t).startShowing()
	p.signal(syscall.SIGUSR1)
	if rest, err := io.ReadAll(shown); err != nil || len(rest) != 2999999 {
		t.Errorf("%d more bytes were shown (%v)", len(rest), err)
	}
	p.wait().exits(1)
}

func TestTheStandbyOfHeldOutputKeepsNoneOfTheCallersDescriptors(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("daemon", "#!/bin/sh\n"+gated("d"))
	// The last cat ends only when nobody holds descriptor 12.
	s.sh(`bash -c 'guard run --output-on-failure -- bash -c "./daemon 12>&- &" 12>&1 >/dev/null' | cat`).exits(0)
	s.untilExists("d.in")
}

func TestAStalledReaderOfHeldOutputKeepsNeitherTheHookNorTheKey(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	p, shown := s.startShowing()
	s.ask("--wait 1m").exits(0)
	if !s.exists("hooked") {
		t.Error("the hook did not run")
	}
	if rest, err := io.ReadAll(shown); err != nil || len(rest) != 2999999 {
		t.Errorf("%d more bytes were shown (%v)", len(rest), err)
	}
	p.wait().exits(1)
}

func TestACancelFreesARetriedRunWhoseReaderHasStalled(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	reader, writer, err := os.Pipe()
	must(t, err)
	defer reader.Close()
	cmd := s.command("guard", onKey("--retry 1", "head", "-c", "3000000", "/dev/zero")...)
	cmd.Stdout = writer
	p := s.launch(cmd)
	must(t, writer.Close())
	_, err = reader.Read(make([]byte, 1))
	must(t, err)
	s.guard("cancel", "k").exits(0)
	p.wait().exits(125, "output was lost", "cancelled")
	s.ask("").exits(0)
}

func TestOnlyTheLastAttemptsDaemonWritesOnToStdout(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("job", `#!/bin/sh
		n=$GUARD_ATTEMPT
		echo early $n
		(gate d$n; echo late $n && touch wrote$n) &
		[ $n = 2 ]`)
	s.sh("guard run --retry 2 --retry-delay 0 ./job >out 2>err").exits(0)
	s.open("d1")
	s.untilExists("wrote1")
	s.open("d2")
	s.until("the daemon's line arrives", func() bool { return strings.Contains(s.read("out"), "late 2") })
	s.hasLines("out", "early 2", "late 2")
}

func TestOnATerminalARetriedCommandHasTheTerminalItself(t *testing.T) {
	t.Parallel()
	newSandbox(t).onTerminal("sh", "-c", `guard run --retry 1 -c 'test -t 1 && echo is-a-"terminal"' 2>/dev/null`).expect("is-a-terminal")
}

func TestARunThatReadInheritedInputIsNotShared(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("token", "#!/bin/sh\nguard run -k k --join --cooldown 1h cat\nexit $?\n")
	s.sh("echo ann | ./token").exits(0).prints("ann\n")
	s.sh("echo bob | ./token").exits(125, "--keep-stdin").prints("")
}

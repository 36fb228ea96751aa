package e2e

import (
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func TestInASubstitutionTheShellThatReadsItHoldsTheKey(t *testing.T) {
	inEachShell(t, func(_ *sandbox, start func(string) *process) {
		for _, form := range []string{
			`why=$(guard acquire --key k 2>&1)`,
			`why=$(guard acquire --key k 2>&1 >/dev/null || echo failed)`,
			`code=$(guard acquire --key k >/dev/null 2>&1; echo $?)`,
			`take() { guard acquire --key k; true; }; outer=$(inner=$(take); true)`,
		} {
			start(form + "\nguard run --key k -q true; echo $?; guard release --key k").wait().exits(0).prints("75\n").silently()
		}
	})
}

func TestInAPipelineASubshellHoldsTheKeyItself(t *testing.T) {
	inEachShell(t, func(_ *sandbox, start func(string) *process) {
		for _, reader := range []string{"cat", `while read -r line; do echo "$line"; done`} {
			start(`(guard acquire --key k; echo $?) | ` + reader + `; guard run --key k echo free`).wait().exits(0).prints("0\nfree\n")
		}
	})
}

func TestOtherForksWithAPipeHoldTheKeyThemselves(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	for _, fork := range []string{
		`while read -r line; do :; done < <(guard acquire --key k; echo $?);`,
		`coproc { guard acquire --key k; true; }; wait;`,
		`perl -e 'pipe my $r, my $w; if (!fork) { close $r; system "guard", "acquire", "--key", "k"; exit } wait; exec @ARGV'`,
	} {
		s.launch(s.command("bash", "-c", fork+" guard run --key k echo free")).wait().exits(0).prints("free\n")
	}
}

func TestAScriptThatEndsAsItsKeeperStartsLeavesTheKeyFree(t *testing.T) {
	t.Parallel()
	slow(t)
	if output, err := exec.Command("strace", "-o", "/dev/null", "true").CombinedOutput(); err != nil {
		t.Skipf("strace cannot run here: %v %s", err, output)
	}
	s := newSandbox(t)
	script := s.startShell(gated("script"))
	// The tracer stops acquire as it makes the keeper's socket, which is after its look at the script.
	acquire := s.launch(s.command("strace", "-D", "-f", "-b", "execve", "-qq", "-o", "trace", "-e", "trace=socketpair", "-e", "inject=socketpair:signal=STOP",
		s.binary, "acquire", "--key", "k", "--pid", strconv.Itoa(script.pid())))
	s.until("acquire has stopped", func() bool { return strings.Contains(s.read("trace"), "stopped by SIGSTOP") })
	s.open("script")
	script.wait()
	acquire.signal(syscall.SIGCONT)
	acquire.wait()
	s.ask("").exits(0)
}

func TestAFunctionInAPipelineNeedsPidToKeepTheKey(t *testing.T) {
	inEachShell(t, func(_ *sandbox, start func(string) *process) {
		start(`lock() { guard acquire --key k "$@"; echo locked; }
			lock | cat; guard run -q --key k true; echo $?
			lock --pid $$ | cat; guard run -q --key k true; echo $?`).wait().exits(0).prints("locked\n0\nlocked\n75\n")
	})
}

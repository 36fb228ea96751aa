package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// traced is a call of guard under strace, which tampers with the first flock on one file.
func (s *sandbox) traced(path, injection string, args ...string) *process {
	s.t.Helper()
	if output, err := exec.Command("strace", "-o", "/dev/null", "true").CombinedOutput(); err != nil {
		s.t.Skipf("strace cannot run here: %v %s", err, output)
	}
	flags := []string{"-f", "-qq", "-o", "trace", "-P", path, "-e", "trace=flock,openat", "-e", "inject=flock:when=1:" + injection, s.binary}
	return s.launch(s.command("strace", append(flags, args...)...))
}

func TestAGuardStoppedInMidUpdateIsNamedAndCleared(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	s.ask("").exits(0)
	shard := filepath.Dir(s.recordPath("k"))
	tracer := s.traced(shard, "signal=STOP", onKey("--wait forever", "true")...)
	s.until("the shard is held", func() bool { return strings.Contains(s.read("trace"), "stopped by SIGSTOP") })
	s.sh(fmt.Sprintf("pgrep -P %d >culprit", tracer.pid())).exits(0)
	culprit := s.processIn("culprit")
	t.Cleanup(func() {
		if alive(culprit) {
			s.kill(culprit)
		}
	})
	s.until("the guard has stopped", culprit.Stopped)

	patient, interrupted := s.start(onKey("--wait forever", "true")...), s.start(onKey("--wait forever", "true")...)
	s.ask("--wait 100ms --on-store-error run").exits(125, "stopped guard", "guard resume KEY").inOneLine()
	s.guard("run", "--key", "in another shard", "true").exits(0).silently()
	s.guard("status", "k").exits(0)
	s.until("a victim waits for the lock", func() bool {
		return s.sh(fmt.Sprintf("grep -q -- '-> FLOCK.* %d ' /proc/locks", interrupted.pid())).status == 0
	})
	interrupted.signal(syscall.SIGTERM)
	interrupted.wait().diesOf(syscall.SIGTERM)

	// The tracer stops each thread at its own first flock, so the guard may need this more than once.
	s.until("the guard has ended", func() bool {
		s.guard("resume", "k").exits(0)
		return !tracer.running()
	})
	tracer.wait().exits(0)
	patient.wait().exits(0)
}

func TestALockFileIsOpenedForWritingWhereTheLockNeedsThat(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("lock", "")
	// NFS answers so to an exclusive lock on a descriptor that is open only for reading.
	s.traced(s.path("lock"), "error=EBADF", onKey("--lock-file "+s.path("lock"), "true")...).wait().exits(0).silently()
	s.sh("grep -q O_RDWR trace").exits(0)
}

func TestStatusSeesAHeldLockFileOnAnOverlay(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	// With layers on two file systems, stat gives a file another device than /proc/locks does.
	const mount = "mkdir -p lower top merged && mount -t tmpfs none top && mkdir top/upper top/work && " +
		"mount -t overlay -o lowerdir=lower,upperdir=top/upper,workdir=top/work,xino=off none merged"
	s.inNamespaces(0, mount, fmt.Sprintf("guard run --key k --lock-file merged/lock true; %[1]s; flock merged/lock %[1]s",
		"guard status k --json | grep -o '\"allowed\": *[a-z]*'")).exits(0).showsLines(`"allowed": ?true`, `"allowed": ?false`)
}

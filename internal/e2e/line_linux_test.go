package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// traced is a call of guard under strace, which tampers with the first flock on one file. The process is guard itself.
func (s *sandbox) traced(path, injection string, args ...string) *process {
	s.t.Helper()
	if output, err := exec.Command("strace", "-o", "/dev/null", "true").CombinedOutput(); err != nil {
		s.t.Skipf("strace cannot run here: %v %s", err, output)
	}
	flags := []string{"-D", "-f", "-qq", "-o", "trace", "-P", path, "-e", "trace=flock,openat", "-e", "inject=flock:when=1:" + injection, s.binary}
	return s.launch(s.command("strace", append(flags, args...)...))
}

func TestAGuardStoppedInMidUpdateIsNamedAndCleared(t *testing.T) {
	slow(t)
	t.Parallel()
	s := newSandbox(t)
	s.ask("").exits(0)
	shard := filepath.Dir(s.recordPath("k"))
	culprit := s.traced(shard, "signal=STOP", onKey("", "true")...)
	s.until("the shard is held", func() bool { return strings.Contains(s.read("trace"), "stopped by SIGSTOP") })
	// The tracer would stop each thread at its own first flock. Without it, the guard stays as it is.
	s.sh(fmt.Sprintf("sed -n 's/^TracerPid://p' /proc/%d/status >tracer", culprit.pid())).exits(0)
	tracer := s.processIn("tracer")
	if !alive(tracer) {
		t.Fatal("the guard has no tracer")
	}
	s.kill(tracer)
	s.untilStopped(culprit.pid())

	patient, interrupted := s.start(onKey("--wait forever", "true")...), s.start(onKey("--wait forever", "true")...)
	s.ask("--wait 100ms --on-store-error run").exits(125, fmt.Sprintf("stopped guard (pid %d)", culprit.pid()), "guard resume KEY").inOneLine()
	s.guard("run", "--key", "in another shard", "true").exits(0).silently()
	s.guard("status", "k").exits(0)
	s.until("a victim waits for the lock", func() bool {
		return s.sh(fmt.Sprintf("grep -q -- '-> FLOCK.* %d ' /proc/locks", interrupted.pid())).status == 0
	})
	interrupted.signal(syscall.SIGTERM)
	interrupted.wait().diesOf(syscall.SIGTERM)

	s.guard("resume", "k").exits(0)
	culprit.wait().exits(0)
	patient.wait().exits(0)
}

func TestALockFileIsOpenedForWritingWhereTheLockNeedsThat(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("lock", "")
	// NFS answers so to an exclusive lock on a descriptor that is open only for reading.
	var r result
	// The tracer refuses each thread's first flock, so only a call that met a single refusal says anything.
	s.until("a call is refused once only", func() bool {
		r = s.traced(s.path("lock"), "error=EBADF", onKey("--lock-file "+s.path("lock"), "true")...).wait()
		return strings.Count(s.read("trace"), "INJECTED") == 1
	})
	r.exits(0).silently()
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

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestBackgroundWorkerKeepsNothingOfItsCaller(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	// The substitution ends only when every copy of its pipe is closed.
	s.with("TOKEN=hunter2").sh(`: >input; id=$(guard schedule --in 1h true <input 2>&1 3>&1 7>extra)`).exits(0)
	worker := s.backgroundWorkers()[0].PID
	if session, err := unix.Getsid(worker); session != worker {
		t.Errorf("worker %d is in session %d (%v)", worker, session, err)
	}
	if dir, err := os.Readlink(fmt.Sprintf("/proc/%d/cwd", worker)); dir != "/" {
		t.Errorf("the worker is in %q (%v)", dir, err)
	}
	if environ, err := os.ReadFile(fmt.Sprintf("/proc/%d/environ", worker)); err != nil || strings.Contains(string(environ), "hunter2") {
		t.Errorf("the worker's environment is %q (%v)", environ, err)
	}
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", worker))
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); target == s.path("input") || target == s.path("extra") {
			t.Errorf("the worker holds %s", target)
		}
	}
}

func TestBackgroundWorkerKeepsNoLockOfTheRunThatStartedIt(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.sh(`flock lock guard schedule --in 1h true && flock -n lock true`).exits(0)
}

func TestJobInheritsNoIgnoredSignalFromAnyWorker(t *testing.T) {
	t.Parallel()
	const job = ` --in 0 grep -E '^Sig(Ign|Blk)' /proc/self/status`
	for _, script := range []string{
		`trap '' HUP INT QUIT TERM PIPE USR1 TSTP TTIN TTOU; guard schedule` + job,
		`trap '' HUP INT QUIT; guard schedule --no-worker` + job + `; guard worker --until-idle`,
	} {
		s := newSandbox(t)
		id := strings.TrimSpace(s.sh(script).exits(0).stdout)
		// Only the standard signals count: the C library keeps some of the others to itself.
		if r := s.guard("logs", "-f", id); !regexp.MustCompile(`^(Sig\w+:\t\w{8}[08]0{7}\n){2}$`).MatchString(r.stdout) {
			t.Errorf("after %s\n%s", script, r.stdout)
		}
	}
}

func TestJobOutlivesTheTerminalThatScheduledIt(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	defer master.Close()
	must(t, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(master.Fd()), unix.TIOCGPTN)
	must(t, err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(t, err)
	defer terminal.Close()

	s.write("job", gated("job")+"; if (: </dev/tty) 2>/dev/null; then echo terminal; else echo none; fi")
	cmd := s.command("/bin/sh", "-c", `guard schedule --in 0 --workers 1 sh job && guard schedule --in 0 true && : >scheduled; exec sleep 600`)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setctty = terminal, terminal, terminal, true
	shell := s.launch(cmd)
	s.untilExists("scheduled")
	s.untilExists("job.in")
	must(t, master.Close())
	shell.wait()
	s.open("job")
	jobs := s.jobs()
	s.guard("wait", jobs[0].ID, jobs[1].ID).exits(0)
	s.guard("logs", jobs[0].ID).prints("none\n")
}

func TestJobIsSyncedBeforeItsIDIsPrinted(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	if err := exec.Command("strace", "-o", os.DevNull, "true").Run(); err != nil {
		t.Skipf("strace is not usable: %v", err)
	}
	id := strings.TrimSpace(s.sh(`strace -f -y -o trace -e trace='/^(f(data)?sync|rename.*|write)$' guard schedule --no-worker --in 1h true`).exits(0).stdout)
	before, _, printed := strings.Cut(s.read("trace"), `"`+id+`\n"`)
	if !printed {
		t.Fatalf("the id is not in the trace:\n%s", before)
	}
	record := s.jobRecordPath(id)
	entries, _ := filepath.Glob(filepath.Join(s.queueDir(), "agenda/*/*/*/*"+id))
	if len(entries) != 1 {
		t.Fatalf("the agenda has %q", entries)
	}
	synced := func(path string) string { return `sync\(\d+<` + regexp.QuoteMeta(path) }
	steps := []string{`(?s)` + synced(filepath.Dir(record)+"/") + `.*rename[^\n]*` + filepath.Base(record) + `".*` + synced(filepath.Dir(record)+">")}
	for _, path := range []string{record, entries[0]} {
		for dir := filepath.Dir(path); strings.HasPrefix(dir, s.dir); dir = filepath.Dir(dir) {
			steps = append(steps, synced(dir+">"))
		}
	}
	for _, step := range steps {
		if !regexp.MustCompile(step).MatchString(before) {
			t.Fatalf("want %s in:\n%s", step, before)
		}
	}
}

func TestAWorkerOutlivesItsBinary(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.sh(`mkdir old && cp "$(command -v guard)" old && old/guard schedule --in 1h true && rm -r old`).exits(0)
	s.guard("wait", s.schedule("--in", "0", "true")).exits(0)
	if workers := s.backgroundWorkers(); len(workers) != 1 {
		t.Errorf("the workers were %v, want only the first", workers)
	}
}

func TestWorkerStartsRunnersFromItsOwnBinaryAfterAnUpgrade(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.write("newer", "#!/bin/sh\nexit 1\n")
	s.sh(`mkdir bin && cp "$(command -v guard)" bin && bin/guard schedule --in 1h true && mv newer bin/guard`).exits(0)
	s.guard("logs", "-f", s.schedule("--in", "0", "-c", "cat /proc/$PPID/comm")).prints("guard\n")
}

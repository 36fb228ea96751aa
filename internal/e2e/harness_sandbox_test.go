package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"guard/internal/testkit/redistest"
)

// patience is how long a test waits for an event before it fails. No test depends on it to pass.
const patience = 90 * time.Second

// sandbox is one test's machine: a working directory, a home, a state directory and an environment.
type sandbox struct {
	t        *testing.T
	dir      string
	stateDir string
	env      []string
	// binary is the guard that the sandbox runs, and user is who runs it, if not the tests' own.
	binary string
	user   *syscall.Credential
	// redis is nil on files. The sandbox's keys there start with the prefix.
	redis  *redistest.Server
	prefix string
}

func newSandbox(t *testing.T) *sandbox {
	t.Helper()
	return sandboxIn(t, tempDir(t))
}

// tempDir stands in for t.TempDir: other users must be able to reach it, and a socket's path must be short.
func tempDir(t *testing.T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "guard-")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	must(t, os.Chmod(dir, 0o755))
	resolved, err := filepath.EvalSymlinks(dir)
	must(t, err)
	return resolved
}

func sandboxIn(t *testing.T, dir string) *sandbox {
	s := &sandbox{t: t, dir: dir, stateDir: filepath.Join(dir, "state"), binary: guardPath()}
	s.env = []string{
		"PATH=" + binDir + ":/usr/local/bin:/usr/bin:/bin", "HOME=" + dir, "TMPDIR=" + dir, "TZ=UTC", "LANG=C.UTF-8",
		// Empty, it keeps out the machine's own settings file.
		"GUARD_CONFIG=",
		"GUARD_STATE_DIR=" + s.stateDir, "GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(raceDir, "race"),
	}
	t.Cleanup(func() {
		s.cancelJobs()
		s.untilWorkersLeave()
		// A background worker has no environment to send its race reports elsewhere.
		if log := s.workerLog(); strings.Contains(log, "DATA RACE") {
			t.Error(log)
		}
	})
	return s
}

// with returns the same sandbox with variables set (NAME=value) or unset (NAME).
func (s *sandbox) with(variables ...string) *sandbox {
	other := *s
	other.env = slices.Clone(s.env)
	for _, variable := range variables {
		name, _, isSet := strings.Cut(variable, "=")
		other.env = slices.DeleteFunc(other.env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
		if isSet {
			other.env = append(other.env, variable)
		}
	}
	return &other
}

// middayZone names a zone where it is between noon and one, so that no day, week or month ends during a test.
func middayZone() string { return fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12) }

func (s *sandbox) atMidday() *sandbox { return s.with("TZ=" + middayZone()) }

// using returns the same sandbox with another build of guard, which its shells find too.
func (s *sandbox) using(binary string) *sandbox {
	other := s.with("PATH=" + filepath.Dir(binary) + ":" + binDir + ":/usr/local/bin:/usr/bin:/bin")
	other.binary = binary
	return other
}

// asUser returns the same sandbox as a user with a group of its own and these others. The ids need no account.
func (s *sandbox) asUser(uid uint32, groups ...uint32) *sandbox {
	s.t.Helper()
	if os.Geteuid() != 0 {
		s.t.Skip("acting as other users needs root")
	}
	other := *s
	other.user = &syscall.Credential{Uid: uid, Gid: uid, Groups: groups}
	return &other
}

// command prepares a program in a session of its own, so that the terminal of whoever runs the tests plays no part.
func (s *sandbox) command(program string, args ...string) *exec.Cmd {
	if program == "guard" {
		program = s.binary
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.dir, s.env, &syscall.SysProcAttr{Setsid: true, Credential: s.user}
	return cmd
}

// start starts guard in the background.
func (s *sandbox) start(args ...string) *process {
	s.t.Helper()
	return s.launch(s.command("guard", args...))
}

// guard runs guard to its end.
func (s *sandbox) guard(args ...string) result {
	s.t.Helper()
	return s.start(args...).wait()
}

// onKey spells "run --key k FLAGS -- COMMAND", for flags that have no spaces in their values.
func onKey(flags string, command ...string) []string {
	return slices.Concat([]string{"run", "--key", "k"}, strings.Fields(flags), []string{"--"}, command)
}

// ask runs true on key k.
func (s *sandbox) ask(flags string) result {
	s.t.Helper()
	return s.guard(onKey(flags, "true")...)
}

// startShell starts a shell script in the background, with guard on its PATH.
func (s *sandbox) startShell(script string) *process {
	s.t.Helper()
	return s.launch(s.command("/bin/sh", "-c", script))
}

// sh runs a shell script to its end.
func (s *sandbox) sh(script string) result {
	s.t.Helper()
	return s.startShell(script).wait()
}

func (s *sandbox) path(name string) string { return filepath.Join(s.dir, name) }

// write makes an executable file. The fork lock keeps another test's child from inheriting
// the open file, which would make running it fail with ETXTBSY.
func (s *sandbox) write(name, content string) {
	s.t.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	must(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	must(s.t, os.WriteFile(s.path(name), []byte(content), 0o755))
}

// read returns a file's content, or nothing if it is missing.
func (s *sandbox) read(name string) string {
	data, _ := os.ReadFile(s.path(name))
	return string(data)
}

func (s *sandbox) lines(name string) []string {
	return strings.FieldsFunc(s.read(name), func(r rune) bool { return r == '\n' })
}

func (s *sandbox) hasLines(name string, want ...string) {
	s.t.Helper()
	if got := s.lines(name); !slices.Equal(got, want) {
		s.t.Fatalf("%s holds %q, want %q", name, got, want)
	}
}

func (s *sandbox) exists(name string) bool {
	_, err := os.Lstat(s.path(name))
	return err == nil
}

// until waits for an event.
func (s *sandbox) until(event string, happened func() bool) {
	s.t.Helper()
	began := time.Now()
	for pause := time.Millisecond; !happened(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Since(began) > patience {
			s.t.Fatalf("gave up waiting until %s", event)
		}
		time.Sleep(pause)
	}
}

func (s *sandbox) untilExists(name string) {
	s.t.Helper()
	s.until(name+" exists", func() bool { return s.exists(name) })
}

// gated is a shell command that writes its pid to NAME.in, then runs until open(NAME) or the end of the test.
// The program "gate NAME", on the sandbox's PATH, does the same.
func gated(name string) string {
	return "echo $$ >" + name + ".pid; mv " + name + ".pid " + name + ".in; " +
		"while [ -e " + name + ".in ] && [ ! -e " + name + ".open ]; do sleep 0.02; done"
}

func (s *sandbox) open(name string) { s.write(name+".open", "") }

// hold starts a gated run with these flags, and returns once its command is running.
func (s *sandbox) hold(name string, flags ...string) *process {
	s.t.Helper()
	holder := s.start(slices.Concat([]string{"run"}, flags, []string{"--", "sh", "-c", gated(name)})...)
	s.untilExists(name + ".in")
	return holder
}

// withAndWithoutTimeout runs a test twice, since a timeout changes how guard keeps its children.
func withAndWithoutTimeout(t *testing.T, test func(s *sandbox, run string)) {
	t.Helper()
	for name, run := range map[string]string{"plain": "guard run --key k", "timeout": "guard run --key k --timeout 1h"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newSandbox(t), run)
		})
	}
}

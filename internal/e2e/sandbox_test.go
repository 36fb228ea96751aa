package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience is how long a test waits for an event before it fails. No test depends on it to pass.
const patience = 90 * time.Second

// sandbox is one test's machine: a working directory, a home, a state directory and an environment.
type sandbox struct {
	t        *testing.T
	dir      string
	stateDir string
	env      []string
}

func newSandbox(t *testing.T) *sandbox {
	t.Helper()
	// Not t.TempDir: other users must be able to reach it, and a socket's path must be short.
	dir, err := os.MkdirTemp("", "guard-")
	must(t, err)
	dir, err = filepath.EvalSymlinks(dir)
	must(t, err)
	must(t, os.Chmod(dir, 0o755))
	s := &sandbox{t: t, dir: dir, stateDir: filepath.Join(dir, "state")}
	s.env = []string{
		"PATH=" + binDir + ":/usr/local/bin:/usr/bin:/bin", "HOME=" + dir, "TMPDIR=" + dir, "TZ=UTC", "LANG=C.UTF-8",
		"GUARD_STATE_DIR=" + s.stateDir, "GORACE=atexit_sleep_ms=0 log_path=" + filepath.Join(raceDir, "race"),
	}
	t.Cleanup(func() {
		s.cancelJobs()
		_ = os.RemoveAll(dir)
	})
	return s
}

// cancelJobs empties the queue, at which a background worker leaves.
func (s *sandbox) cancelJobs() {
	if _, err := os.Stat(filepath.Join(s.stateDir, "queue")); err != nil {
		return
	}
	var jobs []struct{ ID string }
	_ = json.Unmarshal([]byte(s.guard("jobs", "--json").stdout), &jobs)
	for _, job := range jobs {
		s.guard("cancel", job.ID)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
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

// command prepares a program in a session of its own, so that the terminal of whoever runs the tests plays no part.
func (s *sandbox) command(program string, args ...string) *exec.Cmd {
	if program == "guard" {
		program = guardPath()
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = s.dir, s.env, &syscall.SysProcAttr{Setsid: true}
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

// sh runs a shell script to its end, with guard on its PATH.
func (s *sandbox) sh(script string) result {
	s.t.Helper()
	return s.launch(s.command("/bin/sh", "-c", script)).wait()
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

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"guard/internal/pid"
)

// process is a program that a test started. It is killed, if need be, when the test ends.
type process struct {
	t              *testing.T
	s              *sandbox
	cmd            *exec.Cmd
	stdout, stderr string
	ended          chan struct{}
}

// launch starts a command. Output that the caller has not directed goes to files, which a daemon cannot hold up.
func (s *sandbox) launch(cmd *exec.Cmd) *process {
	s.t.Helper()
	p := &process{t: s.t, s: s, cmd: cmd, ended: make(chan struct{})}
	stdout, err := os.CreateTemp(binDir, "stdout-")
	must(s.t, err)
	defer stdout.Close()
	stderr, err := os.CreateTemp(binDir, "stderr-")
	must(s.t, err)
	defer stderr.Close()
	p.stdout, p.stderr = stdout.Name(), stderr.Name()
	if cmd.Stdout == nil {
		cmd.Stdout = stdout
	}
	if cmd.Stderr == nil {
		cmd.Stderr = stderr
	}
	must(s.t, cmd.Start())
	go func() {
		_ = cmd.Wait()
		close(p.ended)
	}()
	s.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-p.ended
		_, _ = os.Remove(p.stdout), os.Remove(p.stderr)
	})
	return p
}

func (p *process) pid() int { return p.cmd.Process.Pid }

func (p *process) signal(sig syscall.Signal) {
	p.t.Helper()
	must(p.t, p.cmd.Process.Signal(sig))
}

func (p *process) running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

// soFar is what the process has written until now.
func (p *process) soFar() result {
	stdout, _ := os.ReadFile(p.stdout)
	stderr, _ := os.ReadFile(p.stderr)
	return result{t: p.t, args: p.cmd.Args, stdout: string(stdout), stderr: string(stderr)}
}

func (p *process) wait() result {
	p.t.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.t.Fatalf("it did not end: %s", p.soFar())
	}
	r := p.soFar()
	r.status = p.cmd.ProcessState.ExitCode()
	if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		r.signal = status.Signal()
	}
	return r
}

func (p *process) crash() {
	p.t.Helper()
	p.signal(syscall.SIGKILL)
	p.wait().diesOf(syscall.SIGKILL)
}

// untilSays waits for a phrase on stderr.
func (p *process) untilSays(phrase string) {
	p.t.Helper()
	p.s.until(fmt.Sprintf("%q says %q", p.cmd.Args, phrase), func() bool { return strings.Contains(p.soFar().stderr, phrase) })
}

// result is how a process ended. Its status is -1 if a signal killed it.
type result struct {
	t              *testing.T
	args           []string
	stdout, stderr string
	status         int
	signal         syscall.Signal
}

func (r result) String() string {
	return fmt.Sprintf("%q\nstatus %d, signal %d\nstdout: %.2000q\nstderr: %.2000q", r.args, r.status, r.signal, r.stdout, r.stderr)
}

// exits checks the status, and that stderr holds each of the phrases.
func (r result) exits(status int, phrases ...string) result {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("want status %d from %s", status, r)
	}
	for _, phrase := range phrases {
		if !strings.Contains(r.stderr, phrase) {
			r.t.Fatalf("want %q on stderr from %s", phrase, r)
		}
	}
	return r
}

// diesOf checks that a signal ended the process.
func (r result) diesOf(sig syscall.Signal) result {
	r.t.Helper()
	if r.signal != sig {
		r.t.Fatalf("want death by %v from %s", sig, r)
	}
	return r
}

// prints checks the whole of stdout.
func (r result) prints(stdout string) result {
	r.t.Helper()
	if r.stdout != stdout {
		r.t.Fatalf("want stdout %q from %s", stdout, r)
	}
	return r
}

// silently checks that stderr is empty.
func (r result) silently() result {
	r.t.Helper()
	if r.stderr != "" {
		r.t.Fatalf("want no stderr from %s", r)
	}
	return r
}

// inOneLine checks that stderr is a single line in guard's voice.
func (r result) inOneLine() result {
	r.t.Helper()
	if !strings.HasPrefix(r.stderr, "guard: ") || strings.IndexByte(r.stderr, '\n') != len(r.stderr)-1 {
		r.t.Fatalf("want one line on stderr from %s", r)
	}
	return r
}

// showsLines checks that each pattern matches a whole line of stdout, once column padding is cut to a space.
func (r result) showsLines(patterns ...string) result {
	r.t.Helper()
	var lines []string
	for line := range strings.Lines(r.stdout) {
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(lines, regexp.MustCompile("^(?:"+pattern+")$").MatchString) {
			r.t.Fatalf("want a line like %q from %s", pattern, r)
		}
	}
	return r
}

// processIn waits for a file that starts with a pid, such as a gate's NAME.in, and identifies that process.
func (s *sandbox) processIn(name string) pid.Identity {
	s.t.Helper()
	var number int
	s.until(name+" names a process", func() bool {
		_, err := fmt.Sscan(s.read(name), &number)
		return err == nil
	})
	return pid.Of(number)
}

func alive(process pid.Identity) bool { return process.Liveness() == pid.Alive }

func (s *sandbox) areAlive(processes ...pid.Identity) {
	s.t.Helper()
	for _, process := range processes {
		if !alive(process) {
			s.t.Errorf("process %d was ended", process.PID)
		}
	}
}

func (s *sandbox) areDead(processes ...pid.Identity) {
	s.t.Helper()
	if i := slices.IndexFunc(processes, alive); i >= 0 {
		s.t.Errorf("process %d survived", processes[i].PID)
	}
}

func (s *sandbox) untilDead(processes ...pid.Identity) {
	s.t.Helper()
	s.until(fmt.Sprintf("%v end", processes), func() bool { return !slices.ContainsFunc(processes, alive) })
}

func (s *sandbox) sendSignal(target int, sig syscall.Signal) {
	s.t.Helper()
	must(s.t, syscall.Kill(target, sig))
}

func (s *sandbox) untilStopped(processID int) {
	s.t.Helper()
	s.until("process "+strconv.Itoa(processID)+" is stopped", func() bool {
		state, _ := exec.Command("ps", "-o", "state=", "-p", strconv.Itoa(processID)).Output()
		return strings.HasPrefix(string(state), "T")
	})
}

// kill returns once the process is gone.
func (s *sandbox) kill(process pid.Identity) {
	s.t.Helper()
	s.sendSignal(process.PID, syscall.SIGKILL)
	s.untilDead(process)
}

// killRunner kills the guard process that carries out a gated job.
func (s *sandbox) killRunner(name string) {
	s.t.Helper()
	command, err := pid.Lookup(s.processIn(name + ".in").PID)
	must(s.t, err)
	// An orphan's parent is a process that the test did not start.
	if args := pid.Arguments(command.Parent); !slices.Contains(args, "run-job") {
		s.t.Fatalf("the job's parent is %q, not a runner", args)
	}
	s.kill(pid.Of(command.Parent))
}

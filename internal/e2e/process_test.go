package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// process is a program that a test started. It is killed, if need be, when the test ends.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr string
	ended          chan struct{}
}

// launch starts a command. Output that the caller has not directed goes to files, which a daemon cannot hold up.
func (s *sandbox) launch(cmd *exec.Cmd) *process {
	s.t.Helper()
	p := &process{t: s.t, cmd: cmd, ended: make(chan struct{})}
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

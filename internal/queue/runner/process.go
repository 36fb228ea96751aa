// Package runner is the process that carries out one job and records its result, so that a worker's death loses nothing.
//
// The protocol. A worker starts "guard run-job ID", and writes a request to its stdin, since the Redis URL
// may hold a password. Until then the runner touches nothing, so it may be started early (launcher.go).
// It answers on its stdout, a line each: "started" once the job is sure to end in this runner, and anything
// that went wrong.
package runner

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"guard/internal/guard"
	"guard/internal/proc"
	"guard/internal/queue"
	"guard/internal/rules"
	"guard/internal/state/backend"
	"guard/internal/text"
)

const startedLine = "started"

// Assignment is what a worker asks of a runner.
type Assignment struct {
	guard.Job
	// Lease is the job's own, if it has one.
	Lease time.Duration `json:"lease_ns,omitempty"`
}

type request struct {
	Assignment
	Backend  backend.Choice `json:"store"`
	StateDir text.Raw       `json:"state_dir"`
}

// process is the worker's end of a runner that waits for its request.
type process struct {
	job     string
	command *exec.Cmd
	request io.WriteCloser
	answers io.Reader
}

func startProcess(job string) (p *process, err error) {
	p = &process{job: job}
	if p.command, err = queue.Command(queue.RunnerCommand, job); err != nil {
		return nil, err
	}
	// Without the mark of a run that the worker is part of, a job outlives that run's guard.
	p.command.Env = guard.Without(os.Environ())
	if p.request, err = p.command.StdinPipe(); err != nil {
		return nil, err
	}
	if p.answers, err = p.command.StdoutPipe(); err != nil {
		return nil, errors.Join(err, p.request.Close())
	}
	return p, p.command.Start()
}

// dismiss ends a runner that was never asked, and so has touched nothing.
func (p *process) dismiss() {
	_ = p.command.Process.Kill()
	_ = p.command.Wait()
}

// ask returns when the runner has started its job or has given up, and wait returns when the runner has exited.
func (p *process) ask(choice backend.Choice, assignment Assignment) (started bool, wait func() error) {
	dir, _ := choice.Dir()
	// A runner that gets no request says so, and one that has died is reported by its status.
	_ = json.NewEncoder(p.request).Encode(request{assignment, choice, text.Raw(dir)})
	_ = p.request.Close()
	lines := bufio.NewScanner(p.answers)
	var faults []string
	readUntilStart := func() bool {
		for lines.Scan() {
			if lines.Text() == startedLine {
				return true
			}
			faults = append(faults, lines.Text())
		}
		return false
	}
	return readUntilStart(), func() error {
		readUntilStart()
		if err := p.command.Wait(); len(faults) == 0 {
			return err
		}
		return errors.New(strings.Join(faults, "; "))
	}
}

// Main is the runner's end. It returns the status to exit with.
func Main(r Runner) int {
	var asked request
	err := json.NewDecoder(os.Stdin).Decode(&asked)
	if err == nil {
		asked.Backend.StateDir, asked.Backend.Lease = string(asked.StateDir), cmp.Or(asked.Lease, asked.Backend.Lease)
		r.Queue, err = queue.OpenSigned(asked.Backend, func(error) {})
	}
	// Through os.Stdout, the death of the worker would kill the runner with SIGPIPE.
	if err == nil {
		err = r.Run(context.Background(), asked.Assignment, func() { fmt.Fprintln(proc.Stdout, startedLine) })
	}
	if err != nil {
		fmt.Fprintln(proc.Stdout, err)
		return rules.StatusFault
	}
	return 0
}

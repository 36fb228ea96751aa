// Package runner is the process that carries out one job and records its result, so that a worker's death loses nothing.
//
// The protocol. A worker starts "guard run-job ID", and writes a request to its stdin, since the Redis URL
// may hold a password. The runner answers on its stdout, a line each: "started" once the job is sure
// to end in this runner, and anything that went wrong. After an upgrade, a worker of the last release starts
// runners of this one, so the protocol may only grow.
package runner

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"guard/internal/guard"
	"guard/internal/proc"
	"guard/internal/queue"
	"guard/internal/state/backend"
	"guard/internal/text"
)

const startedLine = "started"

// Assignment is what a worker asks of a runner.
type Assignment struct {
	Job string `json:"job"`
	// Run is the id under which the runner is present, by which the worker knows its own.
	Run string `json:"run"`
	// Ticket is the place in the key's line that the worker kept.
	Ticket string `json:"ticket,omitempty"`
	// Final makes a refusal end the job, as its --wait is used up.
	Final bool `json:"final,omitempty"`
	// Lease is the job's own, if it has one.
	Lease time.Duration `json:"lease_ns,omitempty"`
}

type request struct {
	Assignment
	Backend  backend.Choice `json:"store"`
	StateDir text.Raw       `json:"state_dir"`
}

// Launch is the worker's end. It returns when the runner has started its job or has given up,
// and wait returns when the runner has exited.
func Launch(choice backend.Choice, assignment Assignment) (started bool, wait func() error) {
	failed := func(err error) (bool, func() error) { return false, func() error { return err } }
	dir, _ := choice.Dir()
	message, err := json.Marshal(request{assignment, choice, text.Raw(dir)})
	if err != nil {
		return failed(err)
	}
	runner, err := queue.Command(queue.RunnerCommand, assignment.Job)
	if err != nil {
		return failed(err)
	}
	// Without the mark of a run that the worker is part of, a job outlives that run's guard.
	runner.Env, runner.Stdin = guard.Without(os.Environ()), bytes.NewReader(message)
	answers, err := runner.StdoutPipe()
	if err == nil {
		err = runner.Start()
	}
	if err != nil {
		return failed(err)
	}
	lines := bufio.NewScanner(answers)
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
		if err := runner.Wait(); len(faults) == 0 {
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
		return guard.StatusFault
	}
	return 0
}

package cmd

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"guard/internal/guard"
	"guard/internal/proc"
	"guard/internal/queue"
	"guard/internal/text"
)

// A worker starts "guard run-job" for each job, with a runnerRequest on its stdin, as the Redis URL may
// hold a password. The runner answers on its stdout, a line each: startedLine, or what went wrong.
const (
	runnerName  = "run-job"
	startedLine = "started"
)

type runnerRequest struct {
	queue.Assignment
	Store storeOptions `json:"store"`
	// StateDir is that of Store, which JSON would spoil if it is not UTF-8.
	StateDir text.Raw `json:"state_dir"`
}

func (a *app) runnerCommand() *cobra.Command {
	return &cobra.Command{
		Use:    runnerName + " ID",
		Short:  "Carry out one job, for a worker",
		Hidden: true,
		Args:   takes(1, 1),
		RunE: func(*cobra.Command, []string) error {
			// The job's log is about to take the place of stdout.
			fd, err := unix.FcntlInt(uintptr(proc.Stdout), unix.F_DUPFD_CLOEXEC, 0)
			if err != nil {
				return err
			}
			if err := a.runJob(proc.Stream(fd)); err != nil {
				_, _ = fmt.Fprintln(proc.Stream(fd), err)
				return exit{status: guard.StatusFault}
			}
			return nil
		},
	}
}

func (a *app) runJob(worker proc.Stream) error {
	a.listen()
	var request runnerRequest
	if err := json.NewDecoder(os.Stdin).Decode(&request); err != nil {
		return err
	}
	empty, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Dup2(int(empty.Fd()), 0), empty.Close()); err != nil {
		return err
	}
	a.storeOptions = request.Store
	a.StateDir, a.Lease = string(request.StateDir), cmp.Or(request.Lease, a.Lease)
	jobs, err := a.openSignedQueue()
	if err != nil {
		return err
	}
	return queue.Runner{
		Queue:   jobs,
		Session: func(spec guard.Spec) guard.Session { return a.session(jobs.Store, spec) },
		Started: sync.OnceFunc(func() { _, _ = fmt.Fprintln(worker, startedLine) }),
		Report: func(spec guard.Spec, outcome guard.Outcome, err error) {
			if err != nil {
				say(err.Error())
			}
			report(spec, outcome)
		},
	}.Run(request.Assignment)
}

func launchRunner(self string, request runnerRequest, started func()) error {
	data, err := json.Marshal(request)
	if err != nil {
		return err
	}
	// The id is an argument only so that ps shows it.
	runner := exec.Command(self, runnerName, request.Job)
	if unix.Access(self, unix.X_OK) != nil {
		// The binary was removed under the worker, which would otherwise block the queue for good.
		runner.Path = "/proc/self/exe"
	}
	runner.Stdin = bytes.NewReader(data)
	// In a session of its own, a job does not get the Ctrl-C or hangup that is meant for the worker.
	runner.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	answers, err := runner.StdoutPipe()
	if err != nil {
		return err
	}
	if err := runner.Start(); err != nil {
		return err
	}
	var complaints []string
	for lines := bufio.NewScanner(answers); lines.Scan(); {
		if lines.Text() == startedLine {
			started()
		} else {
			complaints = append(complaints, lines.Text())
		}
	}
	if err = runner.Wait(); len(complaints) > 0 {
		return errors.New(strings.Join(complaints, "; "))
	}
	return err
}

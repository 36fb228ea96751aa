package cmd

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"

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
	// A spare runner has time on its hands until the request comes.
	queue.WarmCodec()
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

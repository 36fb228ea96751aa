package queue

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"guard/internal/pid"
	"guard/internal/proc"
	"guard/internal/state"
)

// DefaultPoolSize is how many jobs a worker runs at once, unless told otherwise.
const DefaultPoolSize = 4

// RunnerCommand is the hidden command by which a worker starts a job's runner.
const RunnerCommand = "run-job"

// workerStartTimeout bounds the wait for a background worker to be on the worker list.
const workerStartTimeout = 5 * time.Second

// Command prepares another guard in a session of its own, out of reach of this one's Ctrl-C or hangup.
func Command(args ...string) (*exec.Cmd, error) {
	self, err := proc.Self()
	return &exec.Cmd{Path: self, Args: append([]string{os.Args[0]}, args...), SysProcAttr: &syscall.SysProcAttr{Setsid: true}}, err
}

// IsServing spots a background worker or a job's runner. A guarded command may have started
// it, with "guard schedule", but other callers' jobs depend on it, so a timeout must spare it.
func IsServing(process pid.Process) bool {
	if process.Group != process.PID {
		return false
	}
	args := pid.Arguments(process.PID)
	return len(args) >= 3 && (args[1] == RunnerCommand || args[1] == "worker" && args[2] == "--background") && proc.IsGuard(args)
}

// startBackgroundWorker starts one that shares nothing with this call: no terminal, session, directory, descriptor or variable.
func (q Queue) startBackgroundWorker(poolSize int) error {
	files, isLocal := q.Store.(state.Files)
	if !isLocal {
		return errors.New("the store is not on this machine")
	}
	dir, err := q.Backend.Dir()
	if err != nil {
		return err
	}
	worker, err := Command("worker", "--background", "--until-idle", "--workers", strconv.Itoa(poolSize), "--state-dir", dir)
	if err != nil {
		return err
	}
	log, err := files.OpenWorkerLog()
	if err != nil {
		return err
	}
	defer log.Close()
	// The worker closes its stdout once it is on the list. Before that, a "guard jobs" would warn that none runs.
	joined, stdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer joined.Close()
	proc.SealDescriptors()
	worker.Dir, worker.Env, worker.Stdout, worker.Stderr = "/", []string{}, stdout, log
	err = worker.Start()
	_ = stdout.Close()
	if err == nil {
		_ = joined.SetReadDeadline(time.Now().Add(workerStartTimeout))
		_, _ = joined.Read(make([]byte, 1))
	}
	return err
}

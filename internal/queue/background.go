package queue

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"guard/internal/pid"
	"guard/internal/proc"
	"guard/internal/state/backend"
)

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

// summonWorker wakes the workers. If none of them can run the job, it starts one where it may.
func (q Queue) summonWorker(ctx context.Context, job *Job, onlyWake bool) error {
	workers, err := q.wake(ctx)
	switch {
	case len(workers.able(job)) > 0:
		return cmp.Or(err, q.checkSecret(workers))
	case onlyWake && len(workers.IDs) == 0:
		return err
	case onlyWake || q.Store.Traits().ManyHosts || !ownContext().canGive(job.Context):
		return cmp.Or(err, workers.whyNone())
	}
	if stopped := workers.stopped(); stopped != 0 {
		q.Warn(fmt.Errorf("the worker with pid %d is stopped, so another is started", stopped))
	}
	// The job's own --workers is also the bound for later jobs that have none.
	poolSize := cmp.Or(job.Spec.Workers, DefaultPoolSize)
	if poolSize == UnlimitedPool {
		poolSize = DefaultPoolSize
	}
	if err := q.startBackgroundWorker(poolSize); err != nil {
		return fmt.Errorf("no worker could be started (%w); start one with: guard worker", err)
	}
	return nil
}

// startBackgroundWorker starts one that shares nothing with this call: no terminal, session, directory, descriptor or variable.
func (q Queue) startBackgroundWorker(poolSize int) error {
	dir, err := q.Backend.Dir()
	if err != nil {
		return err
	}
	worker, err := Command("worker", "--background", "--until-idle", "--workers", strconv.Itoa(poolSize), "--state-dir", dir)
	if err != nil {
		return err
	}
	log, err := backend.OpenWorkerLog(dir)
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

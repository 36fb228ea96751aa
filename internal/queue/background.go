package queue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
	"guard/internal/proc"
	"guard/internal/state/backend"
	"guard/internal/systemd"
	"guard/internal/text"
)

// RunnerCommand is the hidden command by which a worker starts a job's runner.
const RunnerCommand = "run-job"

// workerStartTimeout bounds the wait for a background worker to be on the worker list.
const workerStartTimeout = 5 * time.Second

// Command prepares another guard in a session of its own, out of reach of this one's Ctrl-C or hangup.
func Command(args ...string) (*exec.Cmd, error) {
	self, err := proc.Self()
	// A runner is its worker's own binary, also after an upgrade, so that the protocol between them can change freely.
	if args[0] == RunnerCommand && unix.Access(proc.RunningBinary, unix.X_OK) == nil {
		self, err = proc.RunningBinary, nil
	}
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

// errOtherContext is why this process cannot start the worker for a job that another has stored.
var errOtherContext = errors.New("a worker from here could not give the job its caller's context")

// placeWorker decides how to start a worker for a job, so that it outlives this call. The scope is the start of its
// command line, and is nil if the worker can stay where this process is.
func (q Queue) placeWorker(job *Job) (scope []string, err error) {
	here := ownContext()
	moved := *here
	moved.Service = ""
	if !moved.canGive(job.Context) {
		return nil, errOtherContext
	} else if scope = systemd.Scope(); scope != nil {
		return scope, nil
	} else if !here.canGive(job.Context) {
		return nil, errOtherContext
	}
	return nil, q.checkOwnEnd()
}

// checkOwnEnd fails, and names the cure, if systemd is known to kill a worker that stays where this process is.
func (q Queue) checkOwnEnd() error {
	end := systemd.OwnEnd()
	if end == nil {
		return nil
	}
	dir, _ := q.Backend.Dir()
	cure := "to let it stay, run once: " + end.Linger
	if end.Linger == "" {
		cure = "keep one in a service of its own: " + end.Service + " guard worker --state-dir " + text.Quote(dir)
	}
	return fmt.Errorf("systemd would kill the job's worker %s; %s", end.When, cure)
}

// checkWorkerWillLast refuses a job, before it is stored, if no worker would be there to run it.
func (q Queue) checkWorkerWillLast(ctx context.Context, job *Job) error {
	if job.NoWorker || q.Store.Traits().ManyHosts || !systemd.Running() {
		return nil
	}
	if workers, _ := q.workers(ctx); workers.hasLasting(job) || systemd.Scope() != nil {
		return nil
	}
	if err := q.checkOwnEnd(); err != nil {
		return fmt.Errorf("nothing was scheduled, as %w", err)
	}
	return nil
}

// summonWorker wakes the workers. If none of them will run the job, it starts one where it may.
func (q Queue) summonWorker(ctx context.Context, job *Job, onlyWake bool) error {
	isLocal := !q.Store.Traits().ManyHosts
	if isLocal {
		q.Backend.ResumeAtBoot()
	}
	workers, err := q.wake(ctx)
	mayStart := isLocal && !onlyWake
	switch {
	case workers.hasLasting(job) || !mayStart && len(workers.able(job)) > 0:
		return err
	case onlyWake && len(workers.IDs) == 0:
		return err
	case !mayStart:
		return cmp.Or(err, workers.whyNone())
	}
	scope, placeErr := q.placeWorker(job)
	if errors.Is(placeErr, errOtherContext) {
		return cmp.Or(err, workers.whyNone())
	} else if placeErr != nil {
		return placeErr
	}
	if stopped := workers.stopped(); stopped != 0 {
		q.Warn(fmt.Errorf("the worker with pid %d is stopped, so another is started", stopped))
	}
	if err := q.startBackgroundWorker(job, scope); err != nil {
		return fmt.Errorf("no worker could be started (%w); start one with: guard worker", err)
	}
	return nil
}

// startBackgroundWorker starts one that shares nothing with this call: no terminal, session, directory or variable.
// The worker itself closes the descriptors that it inherits, since the command of a "guard run" still needs them.
func (q Queue) startBackgroundWorker(job *Job, scope []string) error {
	dir, err := q.Backend.Dir()
	if err != nil {
		return err
	}
	worker, err := Command("worker", "--background", "--until-idle")
	if err != nil {
		return err
	}
	// The job's own --workers is also the bound for later jobs that have none.
	if size := job.Spec.Workers; size != 0 && size != UnlimitedPool {
		worker.Args = append(worker.Args, "--workers", strconv.Itoa(size))
	}
	if scope == nil {
		worker.Args, worker.Env = append(worker.Args, "--state-dir", dir), []string{}
	} else {
		// Some versions of systemd-run expand a "$" in an argument, so the directory goes in a variable.
		worker.Path, worker.Args = scope[0], slices.Concat(scope, []string{worker.Path}, worker.Args[1:])
		worker.Env = append(systemd.Environ(), "GUARD_STATE_DIR="+dir)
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
	worker.Dir, worker.Stdout, worker.Stderr = "/", stdout, log
	err = worker.Start()
	_ = stdout.Close()
	if err == nil {
		_ = joined.SetReadDeadline(time.Now().Add(workerStartTimeout))
		_, _ = joined.Read(make([]byte, 1))
	}
	return err
}

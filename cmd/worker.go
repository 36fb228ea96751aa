package cmd

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"guard/internal/proc"
	"guard/internal/queue"
	"guard/internal/state/filestore"
	"guard/internal/text"
)

const maxPoolSize = 1000

// maxWorkerLog is the size at which a background worker's log starts again.
const maxWorkerLog = 1 << 20

// workerStartPatience bounds the wait for a background worker to be on the roster.
const workerStartPatience = 5 * time.Second

func (a *app) workerCommand() *cobra.Command {
	worker := queue.Worker{PoolSize: queue.DefaultPoolSize}
	command := &cobra.Command{
		Use:   "worker [--workers N] [--until-idle]",
		Short: "Run due jobs, in the foreground",
		Long: `On files, schedule starts a worker by itself, so run one only to pick up jobs after a reboot.
On Redis, start one on each host that should take jobs. On TERM or INT it takes no more,
and waits for those running; after a second signal it leaves them to finish by themselves.`,
		Example: `  guard worker --until-idle
  GUARD_QUEUE_SECRET=... guard worker --redis redis://db1 --workers 8`,
		Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error { return a.work(worker) },
	}
	group := flagGroup{command.Flags(), "Flags"}
	option(group, "workers", &worker.PoolSize, countKind(1, maxPoolSize), "Jobs to run at once (default 4)")
	toggle(group, "until-idle", &worker.UntilIdle, "Leave when no job is pending or running")
	toggle(group, "background", &worker.Spare, "Set for the worker that schedule starts")
	_ = command.Flags().MarkHidden("background")
	return command
}

func (a *app) work(worker queue.Worker) (err error) {
	if worker.Queue, err = a.openSignedQueue(); err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	proc.SealDescriptors()
	runners := newRunners(self)
	worker.Launch = func(assignment queue.Assignment, started func()) error {
		return runners.launch(runnerRequest{assignment, a.storeOptions, text.Raw(a.StateDir)}, started)
	}
	worker.Log = func(line string) {
		if size, err := unix.Seek(int(proc.Stderr), 0, unix.SEEK_CUR); worker.Spare && err == nil && size > maxWorkerLog {
			_ = unix.Ftruncate(int(proc.Stderr), 0)
		}
		_, _ = fmt.Fprintf(proc.Stderr, "%s %s\n", time.Now().Format("2006-01-02T15:04:05.000Z07:00"), text.Escape(line))
	}
	worker.Warn = func(err error) { worker.Log("warning: " + err.Error()) }
	worker.Joined = func() {
		worker.Log(fmt.Sprintf("worker %d is ready, with a pool of %d", os.Getpid(), worker.PoolSize))
		if worker.Spare {
			// This is what startWorker waits for.
			_ = unix.Dup2(int(proc.Stderr), int(proc.Stdout))
		}
	}
	return worker.Run(untilSignalled(worker.Spare))
}

// untilSignalled ends at the first signal to stop. The second ends the process.
func untilSignalled(detached bool) context.Context {
	ctx, stop := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	for _, sig := range []os.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		if detached || !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	keepIgnoredFromJobs(detached)
	go func() {
		<-signals
		stop()
		proc.Die(proc.Fatal(<-signals))
	}()
	return ctx
}

// keepIgnoredFromJobs discards the signals that were ignored for this process. Left ignored, they would
// be so in everyone's jobs; a shell does that to the stop signals inside $(...), and nohup to HUP.
func keepIgnoredFromJobs(detached bool) {
	discard := make(chan os.Signal, 1)
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(discard, sig)
		}
	}
	// Go cannot tell whether these were ignored, and Ctrl-Z must still stop a worker on a terminal.
	if detached {
		signal.Notify(discard, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU, syscall.SIGCONT)
	}
}

// startWorker starts one that shares nothing with this call: no terminal, session, directory, descriptor or variable.
func (a *app) startWorker(files *filestore.Store, poolSize int) error {
	if err := a.spawnWorker(files, poolSize); err != nil {
		return fmt.Errorf("no worker could be started (%w); start one with: guard worker", err)
	}
	return nil
}

func (a *app) spawnWorker(files *filestore.Store, poolSize int) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := files.OpenWorkerLog()
	if err != nil {
		return err
	}
	defer log.Close()
	joined, joining, err := os.Pipe()
	if err != nil {
		return err
	}
	defer joined.Close()
	proc.SealDescriptors()
	worker := exec.Command(self, "worker", "--background", "--until-idle", "--workers", strconv.Itoa(poolSize), "--state-dir", a.StateDir)
	worker.Dir, worker.Env, worker.Stdout, worker.Stderr = "/", []string{}, joining, log
	worker.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	err = worker.Start()
	_ = joining.Close()
	if err == nil {
		// Otherwise a "guard jobs" straight after this call would warn that no worker runs.
		_ = joined.SetReadDeadline(time.Now().Add(workerStartPatience))
		_, _ = joined.Read(make([]byte, 1))
	}
	return err
}

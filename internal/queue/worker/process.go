package worker

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/proc"
	"guard/internal/queue"
	"guard/internal/queue/runner"
	"guard/internal/text"
)

// maxLogSize is the size at which a background worker's log starts again.
const maxLogSize = 1 << 20

// Main makes this process the worker: it logs to stderr, starts real runners, and stops on a signal.
func (w Worker) Main() error {
	proc.SealDescriptors()
	launcher := &runner.Launcher{Backend: w.Queue.Backend}
	defer launcher.Close()
	w.Launch, w.Expect = launcher.Launch, launcher.Expect
	w.Log = func(line string) {
		if size, err := unix.Seek(int(proc.Stderr), 0, unix.SEEK_CUR); w.Background && err == nil && size > maxLogSize {
			_ = unix.Ftruncate(int(proc.Stderr), 0)
		}
		_, _ = fmt.Fprintf(proc.Stderr, "%s %s\n", time.Now().Format("2006-01-02T15:04:05.000Z07:00"), text.Escape(line))
	}
	w.Queue.Warn = func(err error) { w.Log("warning: " + err.Error()) }
	w.Joined = func() {
		w.Log(fmt.Sprintf("worker %d is ready, with a pool of %d", os.Getpid(), cmp.Or(w.PoolSize, queue.DefaultPoolSize)))
		if w.Background {
			// This closes the pipe on which the scheduler waits.
			_ = unix.Dup2(int(proc.Stderr), int(proc.Stdout))
		}
	}
	return w.Run(untilSignalled(w.Background))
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

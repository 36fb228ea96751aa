package proc

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// RunningBinary is this process's executable on Linux, also after it was removed.
const RunningBinary = "/proc/self/exe"

// Self returns a path that starts guard again. Ask before each start, since the binary can be removed at any
// time, and pass os.Args[0] as the new process's name, so that IsGuard knows it.
func Self() (path string, err error) {
	path, err = os.Executable()
	if err != nil {
		return startedAs()
	}
	if executable(path) != nil && executable(RunningBinary) == nil {
		return RunningBinary, nil
	}
	return path, nil
}

// TakeOwnName gives a process that was started as RunningBinary the name guard in ps and top, in place of "exe".
func TakeOwnName() { _ = os.WriteFile("/proc/self/comm", []byte(filepath.Base(os.Args[0])), 0) }

// IsGuard reports whether a command line is that of a guard.
func IsGuard(args []string) bool {
	self, _ := os.Executable()
	// The two names differ where guard is a link to a versioned file.
	return len(args) > 0 && slices.Contains([]string{filepath.Base(self), filepath.Base(os.Args[0])}, filepath.Base(args[0]))
}

// ServeAsInit does nothing unless this is process 1, as in a container, which inherits everybody's orphans.
// It then runs the same call again as its child, forwards signals and reaps orphans, and returns the child's status.
// So the guard that does the work never meets a stranger's orphan, or takes one for a descendant of its command.
func ServeAsInit() (status int, served bool) {
	if os.Getpid() != 1 {
		return 0, false
	}
	path, err := Self()
	if err != nil {
		return 0, false
	}
	ReserveThreads(0)
	child, err := Start(Program{Path: path, Args: os.Args}, Setup{Env: os.Environ(), Signals: Listen()})
	if interrupted, ok := errors.AsType[Interrupted](err); ok {
		return 128 + int(interrupted.Signal), true
	} else if err != nil {
		return 0, false
	}
	return child.Wait(context.Background(), Limits{}).Status, true
}

package section

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"guard/internal/pid"
)

// A shell that has forked goes to sleep within moments.
const (
	sleepTries = 200
	sleepPause = time.Millisecond
)

// outsideSubstitution passes over a subshell that was started for $(...), since the key would be free again as that ends.
func outsideSubstitution(shell int) int {
	for {
		process, err := pid.Lookup(shell)
		if err != nil || !isSubstitution(process) {
			return shell
		}
		shell = process.Parent
	}
}

// isSubstitution spots a copy of a shell that writes to a pipe on which that shell waits. In a pipeline
// or a redirected loop, the pipe is read by a sibling, or is the shell's stdin.
func isSubstitution(subshell pid.Process) bool {
	if !subshell.Forked || !sleepsOnAPipe(subshell.Parent) {
		return false
	}
	stdin, _ := os.Readlink(procPath(subshell.Parent, "fd/0"))
	awaited := pipesOf(subshell.Parent, openForReading)
	return slices.ContainsFunc(pipesOf(subshell.PID, openForWriting), func(pipe string) bool {
		return pipe != stdin && slices.Contains(awaited, pipe) && !slices.ContainsFunc(pid.All(), func(other pid.Process) bool {
			return other.Parent == subshell.Parent && slices.Contains(pipesOf(other.PID, openForReading), pipe)
		})
	})
}

// sleepsOnAPipe waits for a shell to go to sleep, and asks the kernel where. Its function is pipe_wait, pipe_read or anon_pipe_read.
func sleepsOnAPipe(shell int) bool {
	for range sleepTries {
		process, err := pid.Lookup(shell)
		function, _ := os.ReadFile(procPath(shell, "wchan"))
		if onPipe := strings.Contains(string(function), "pipe_"); onPipe || err != nil || !process.Busy {
			return onPipe
		}
		time.Sleep(sleepPause)
	}
	return false
}

func procPath(process int, name string) string { return "/proc/" + strconv.Itoa(process) + "/" + name }

// The mode of a descriptor's link in /proc says how it was opened.
const (
	openForReading fs.FileMode = 0o400
	openForWriting fs.FileMode = 0o200
)

func pipesOf(process int, mode fs.FileMode) (pipes []string) {
	links, _ := filepath.Glob(procPath(process, "fd/*"))
	for _, link := range links {
		target, _ := os.Readlink(link)
		if info, err := os.Lstat(link); err == nil && info.Mode()&mode != 0 && strings.HasPrefix(target, "pipe:") {
			pipes = append(pipes, target)
		}
	}
	return pipes
}

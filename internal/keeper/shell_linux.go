package keeper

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
	sleepTries = 1000
	sleepPause = time.Millisecond
)

// outsideSubstitution passes over a subshell that was started for $(...), since the key would be free again as that ends.
// It is a copy of its parent, and writes to a pipe that only the parent reads. In a pipeline, a sibling reads it.
func outsideSubstitution(shell int) int {
	subshell, err := pid.Lookup(shell)
	if err != nil || !subshell.Forked {
		return shell
	}
	// Until it sleeps, the parent may have yet to hand the pipe to the next command.
	awaitSleep(subshell.Parent)
	written, read := pipesOf(shell, openForWriting), pipesOf(subshell.Parent, openForReading)
	outputs := slices.DeleteFunc(written, func(pipe string) bool { return !slices.Contains(read, pipe) })
	if len(outputs) == 0 {
		return shell
	}
	for _, child := range pid.All() {
		if child.Parent == subshell.Parent {
			shared := pipesOf(child.PID, openForReading)
			outputs = slices.DeleteFunc(outputs, func(pipe string) bool { return slices.Contains(shared, pipe) })
		}
	}
	if len(outputs) == 0 {
		return shell
	}
	return outsideSubstitution(subshell.Parent)
}

func awaitSleep(shell int) {
	for range sleepTries {
		if process, err := pid.Lookup(shell); err != nil || !process.Busy {
			return
		}
		time.Sleep(sleepPause)
	}
}

// The mode of a descriptor's link in /proc says how it was opened.
const (
	openForReading fs.FileMode = 0o400
	openForWriting fs.FileMode = 0o200
)

func pipesOf(process int, mode fs.FileMode) (pipes []string) {
	links, _ := filepath.Glob("/proc/" + strconv.Itoa(process) + "/fd/*")
	for _, link := range links {
		target, _ := os.Readlink(link)
		if info, err := os.Lstat(link); err == nil && info.Mode()&mode != 0 && strings.HasPrefix(target, "pipe:") {
			pipes = append(pipes, target)
		}
	}
	return pipes
}

package section

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"guard/internal/pid"
)

// Just after a fork, a shell still has ends of pipes that it is about to close. These bound the wait for that.
const (
	closeTries = 200
	closePause = time.Millisecond
)

// isSubstitution reports whether a subshell's output goes to the shell that started it, which sends nothing back.
// That is not so in a pipeline or a coprocess.
func isSubstitution(subshell pid.Process) bool {
	own := pipesOf(subshell.PID)
	for try := 1; ; try++ {
		parent, _ := pid.Lookup(subshell.Parent)
		parents := pipesOf(parent.PID)
		// A shell that runs the last part of a pipeline itself reads that on its stdin.
		stdin, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/0", parent.PID))
		delete(parents, stdin)
		share := func(ownEnds, parentsEnds fs.FileMode) bool {
			return slices.ContainsFunc(slices.Collect(maps.Keys(own)), func(pipe string) bool { return own[pipe] == ownEnds && parents[pipe] == parentsEnds })
		}
		readsOutput := share(forWriting, forReading)
		if mayChange := parent.Busy && (readsOutput || share(forWriting, forReading|forWriting)); !mayChange || try == closeTries {
			return readsOutput && !share(forReading, forWriting)
		}
		time.Sleep(closePause)
	}
}

// The mode of a descriptor's link in /proc says how it was opened.
const (
	forReading fs.FileMode = 0o400
	forWriting fs.FileMode = 0o200
)

// pipesOf tells which ends of each pipe a process has open.
func pipesOf(process int) map[string]fs.FileMode {
	ends := map[string]fs.FileMode{}
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", process))
	for _, link := range links {
		target, _ := os.Readlink(link)
		if info, err := os.Lstat(link); err == nil && strings.HasPrefix(target, "pipe:") {
			ends[target] |= info.Mode() & (forReading | forWriting)
		}
	}
	return ends
}

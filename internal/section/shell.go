package section

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
)

// callers lists the shell that called guard, and then each shell that the one before is a subshell of. They are all one script.
// A wrapper such as sudo or timeout ends with guard, and so is passed over.
func callers() (shells []pid.Process) {
	for next := os.Getppid(); ; {
		process, err := pid.Lookup(next)
		if err != nil {
			return shells
		}
		if len(shells) > 0 || !wraps(pid.Arguments(next), os.Args) {
			if shells = append(shells, process); !process.Forked {
				return shells
			}
		}
		next = process.Parent
	}
}

// callingShell is the one for which acquire takes the key. It passes over the subshell of a $(...), which would free the key at once.
func callingShell() (int, error) {
	shells := callers()
	// An orphan is adopted by init or its like, which would hold the key for good. It is told by its other session.
	if len(shells) == 0 || shells[0].PID == os.Getppid() && isAdopter(shells[0].PID) {
		return 0, errors.New("the shell that called acquire has ended, or cannot be seen from here; name the holder with --pid")
	}
	for len(shells) > 1 && isSubstitution(shells[0]) {
		shells = shells[1:]
	}
	return shells[0].PID, nil
}

// wraps reports whether a command line ends in another.
func wraps(outer, inner []string) bool {
	at := len(outer) - len(inner)
	return at > 0 && filepath.Base(outer[at]) == filepath.Base(inner[0]) && slices.Equal(outer[at+1:], inner[1:])
}

func isAdopter(parent int) bool {
	own, _ := unix.Getsid(0)
	parents, err := unix.Getsid(parent)
	// A caller may have given this process a session of its own.
	return err == nil && parents != own && (own != os.Getpid() || parent == 1)
}

package section

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
)

// callingShell is this process's parent. A wrapper such as sudo or timeout ends with acquire, and so is passed over.
func callingShell() (int, error) {
	parent := os.Getppid()
	for wraps(pid.Arguments(parent), os.Args) {
		wrapper, err := pid.Lookup(parent)
		if err != nil {
			return 0, err
		}
		parent = wrapper.Parent
	}
	// An orphan is adopted by init or its like, which would hold the key for good. It is told by its other session.
	if parent == 0 || parent == os.Getppid() && isAdopter(parent) {
		return 0, errors.New("the shell that called acquire has ended, or there was none; name the holder with --pid")
	}
	return outsideSubstitution(parent), nil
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

package proc

import (
	"strconv"
	"syscall"
)

// unreadBytesRequest is FIONREAD in <sys/filio.h>.
const unreadBytesRequest = 0x4004667f

// raise becomes a shell, since only exec removes the Go runtime's handlers without cgo.
func raise(sig syscall.Signal) {
	_ = syscall.Exec(shell, []string{"sh", "-c", "kill -" + strconv.Itoa(int(sig)) + " $$; exit " + strconv.Itoa(128+int(sig))}, nil)
}

// adoptOrphans has no counterpart on macOS.
func adoptOrphans() {}

// dieWithParent has no counterpart on macOS.
func dieWithParent(*syscall.SysProcAttr) {}

package proc

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// unreadBytesRequest is FIONREAD in <sys/filio.h>.
const unreadBytesRequest = 0x4004667f

// systemSignals are forwarded beside those that every system has.
var systemSignals = [...]syscall.Signal{syscall.SIGEMT}

// isIgnored reads the process table, since the os/signal package cannot tell for the signals of job control.
func isIgnored(sig syscall.Signal) bool {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", os.Getpid())
	return err == nil && info.Proc.P_sigignore>>(sig-1)&1 != 0
}

// handler is never made on macOS, where Go cannot give a caught signal its default action back.
// So stop signals are not caught there.
type handler struct{}

func subscribeSwitchable(chan<- os.Signal, ...syscall.Signal) []handler { return nil }
func (handler) enable(bool)                                             {}
func stopUnless(syscall.Signal, func() bool)                            {}

// raise becomes a shell, since only exec removes the Go runtime's handlers without cgo.
func raise(sig syscall.Signal) {
	_ = syscall.Exec(shell, []string{"sh", "-c", "kill -" + strconv.Itoa(int(sig)) + " $$; exit " + strconv.Itoa(128+int(sig))}, nil)
}

// adoptOrphans has no counterpart on macOS.
func adoptOrphans() {}

// dieWithParent has no counterpart on macOS.
func dieWithParent(*syscall.SysProcAttr) {}

// startedAs has no other source on macOS.
func startedAs() (string, error) { return os.Executable() }

// growPipe has no counterpart on macOS.
func growPipe(*os.File) {}

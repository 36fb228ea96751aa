package proc

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// unreadBytesRequest is FIONREAD.
const unreadBytesRequest = unix.TIOCINQ

// systemSignals are forwarded beside those that every system has.
var systemSignals = [...]syscall.Signal{syscall.SIGSTKFLT, syscall.SIGPWR, syscall.SIGIO}

// action is the kernel's struct sigaction, whose first word is the handler. All zeros is SIG_DFL with no flags.
type action [4]uint64

// swapAction sets a signal's action, unless next is nil, and returns the one before. The os/signal
// package can neither give a signal its default action back, nor see that a stop signal is ignored.
func swapAction(sig syscall.Signal, next *action) (previous action) {
	const sigsetSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(next)), uintptr(unsafe.Pointer(&previous)), sigsetSize, 0, 0)
	return previous
}

func isIgnored(sig syscall.Signal) bool {
	const ignore = 1 // SIG_IGN
	return swapAction(sig, nil)[0] == ignore
}

// handler is the runtime's action for a signal, kept so that it can be switched off and on.
type handler struct {
	sig    syscall.Signal
	action action
}

// subscribeSwitchable subscribes to those of the signals that are not ignored.
func subscribeSwitchable(received chan<- os.Signal, signals ...syscall.Signal) (handlers []handler) {
	for _, sig := range signals {
		if !isIgnored(sig) {
			signal.Notify(received, sig)
			handlers = append(handlers, handler{sig, swapAction(sig, nil)})
		}
	}
	return handlers
}

func (h handler) enable(catch bool) {
	if catch {
		swapAction(h.sig, &h.action)
	} else {
		swapAction(h.sig, &action{})
	}
}

// signalThisThread returns only after the signal has taken effect.
func signalThisThread(sig syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var mask unix.Sigset_t
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, &mask)
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), sig)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &mask, nil)
}

// raise goes round the Go runtime, which would swallow some signals and print a traceback for others.
func raise(sig syscall.Signal) {
	// A core_pattern that pipes to a program ignores the size limit.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	swapAction(sig, &action{})
	signalThisThread(sig)
}

// adoptOrphans keeps descendants in sight when their parents die.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// dieWithParent follows the forking thread. Go ends a thread only when a goroutine
// returns while locked to it, which none of guard's does.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

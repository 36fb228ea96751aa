package proc

import (
	"errors"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// unreadBytesRequest is FIONREAD.
const unreadBytesRequest = unix.TIOCINQ

// systemSignals are forwarded beside those that every system has.
var systemSignals = [...]syscall.Signal{syscall.SIGSTKFLT, syscall.SIGPWR, syscall.SIGIO}

// sigsetSize is that of the kernel's signal set, in bytes.
const sigsetSize = 8

// action is the kernel's struct sigaction, whose first word is the handler. All zeros is SIG_DFL with no flags.
type action [4]uint64

// swapAction sets a signal's action, unless next is nil, and returns the one before. The os/signal
// package can neither give a signal its default action back, nor see that a stop signal is ignored.
func swapAction(sig syscall.Signal, next *action) (previous action) {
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

// stopUnless sends this process a stop signal, and returns when it has been continued. A CONT may have overtaken
// the stop. So the signal is held pending while that is checked; from then on, the kernel lets any CONT cancel it.
func stopUnless(sig syscall.Signal, wasContinued func() bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var held, before, pending unix.Sigset_t
	held.Val[0] = 1<<(sig-1) | 1<<(syscall.SIGCONT-1)
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &held, &before)
	// A stop signal would discard a CONT that no thread has taken yet.
	_, _, _ = unix.RawSyscall(unix.SYS_RT_SIGPENDING, uintptr(unsafe.Pointer(&pending)), sigsetSize, 0)
	if pending.Val[0]&(1<<(syscall.SIGCONT-1)) == 0 {
		_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), sig)
	}
	if wasContinued() {
		_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), syscall.SIGCONT)
	}
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
}

// raise goes round the Go runtime, which would swallow some signals and print a traceback for others.
func raise(sig syscall.Signal) {
	runtime.LockOSThread()
	// A core_pattern that pipes to a program ignores the size limit.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	swapAction(sig, &action{})
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil)
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), sig)
}

// adoptOrphans keeps descendants in sight when their parents die.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// dieWithParent follows the forking thread. Go ends a thread only when a goroutine
// returns while locked to it, which none of guard's does.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// startedAs is the path that was given to execve. Unlike os.Executable, it needs no /proc.
func startedAs() (string, error) {
	const execFileName = 31 // AT_EXECFN in getauxval(3)
	vector, _ := unix.Auxv()
	for _, entry := range vector {
		if entry[0] == execFileName {
			return filepath.Abs(unix.BytePtrToString(*(**byte)(unsafe.Pointer(&entry[1]))))
		}
	}
	return "", errors.New("guard cannot find its own binary")
}

// growPipe asks for the most that an ordinary user's pipe may hold. If that is denied, the pipe is only slower.
func growPipe(pipe *os.File) { _, _ = unix.FcntlInt(pipe.Fd(), unix.F_SETPIPE_SZ, 1<<20) }

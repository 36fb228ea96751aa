package proc

import (
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// unreadBytesRequest is FIONREAD.
const unreadBytesRequest = unix.TIOCINQ

// raise goes round the Go runtime, which would swallow some signals and print a traceback for others.
func raise(sig syscall.Signal) {
	runtime.LockOSThread()
	// A core_pattern that pipes to a program ignores the size limit.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	const sigsetSize = 8
	// All zeros is SIG_DFL with no flags.
	var defaultAction [4]uint64
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&defaultAction)), 0, sigsetSize, 0, 0)
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &unix.Sigset_t{}, nil)
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), sig)
}

// adoptOrphans keeps descendants in sight when their parents die.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// dieWithParent follows the forking thread. Go ends a thread only with a goroutine
// that is locked to it, and guard starts none of those.
func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

package pid

import (
	"encoding/binary"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// SSTOP and SZOMB in <sys/proc.h>.
const (
	stoppedState = 4
	zombieState  = 5
)

// executedFlag is P_EXEC, which a fork does not inherit.
const executedFlag = 0x4000

// HasTable reports whether the process table can be read, which it always can on macOS.
func HasTable() bool { return true }

// Lookup reads one row of the process table.
func Lookup(pid int) (Process, error) {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return Process{}, err
	}
	return fromKernel(info), nil
}

// All reads the process table.
func All() []Process {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	table := make([]Process, len(infos))
	for i := range infos {
		table[i] = fromKernel(&infos[i])
	}
	return table
}

// Children lists those of a process.
func Children(pid int) (children []int) {
	for _, process := range All() {
		if process.Parent == pid {
			children = append(children, process.PID)
		}
	}
	return children
}

// Now is the Start of a process that starts now.
func Now() uint64 { return uint64(time.Now().UnixNano()) }

// Arguments returns a process's command line, or nothing if it cannot be read.
func Arguments(pid int) []string {
	// The layout is the count, the executable's path, padding, and then the arguments.
	const countSize = 4
	raw, err := unix.SysctlRaw("kern.procargs2", pid)
	if err != nil || len(raw) < countSize {
		return nil
	}
	_, rest, _ := strings.Cut(string(raw[countSize:]), "\x00")
	words := strings.Split(strings.TrimLeft(rest, "\x00"), "\x00")
	return words[:min(len(words), int(binary.NativeEndian.Uint32(raw)))]
}

// Handles reports whether a process catches a signal. In doubt, it does.
func Handles(pid int, sig unix.Signal) bool {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err != nil || info.Proc.P_sigcatch>>(sig-1)&1 != 0
}

// Marks is always empty: macOS does not show the environment of other processes.
func Marks(int) []string { return nil }

// AnyCarries is always false, as Marks is empty.
func AnyCarries(string) bool { return false }

func fromKernel(info *unix.KinfoProc) Process {
	return Process{
		PID:     int(info.Proc.P_pid),
		Parent:  int(info.Eproc.Ppid),
		Group:   int(info.Eproc.Pgid),
		Start:   uint64(info.Proc.P_starttime.Nano()),
		Zombie:  info.Proc.P_stat == zombieState,
		Stopped: info.Proc.P_stat == stoppedState,
		Forked:  info.Proc.P_flag&executedFlag == 0,
		ignored: uint64(info.Proc.P_sigignore),
	}
}

func isFrozen(int) bool { return false }

func readRealm() string { return BootID() }

// BootID differs for each boot. It is empty if it cannot be read.
func BootID() string {
	boot, _ := unix.Sysctl("kern.bootsessionuuid")
	return boot
}

func uptime() time.Duration {
	var now unix.Timespec
	// Here the monotonic clock goes on while the machine sleeps.
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return time.Duration(now.Nano())
}

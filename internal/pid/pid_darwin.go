package pid

import "golang.org/x/sys/unix"

// zombieState is SZOMB in <sys/proc.h>.
const zombieState = 5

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

// AnyCarries is always false: macOS does not show the environment of other processes.
func AnyCarries(string) bool { return false }

func fromKernel(info *unix.KinfoProc) Process {
	return Process{
		PID:    int(info.Proc.P_pid),
		Parent: int(info.Eproc.Ppid),
		Group:  int(info.Eproc.Pgid),
		Start:  uint64(info.Proc.P_starttime.Nano()),
		Zombie: info.Proc.P_stat == zombieState,
	}
}

func readRealm() string {
	boot, _ := unix.Sysctl("kern.bootsessionuuid")
	return boot
}

package pid

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Positions in /proc/PID/stat, counted from the field after the command name. See proc_pid_stat(5).
const (
	stateField   = 0
	parentField  = 1
	groupField   = 2
	flagsField   = 6
	threadsField = 17
	startField   = 19
	blockedField = 29
	ignoredField = 30
	caughtField  = 31
)

// forkedFlag is PF_FORKNOEXEC.
const forkedFlag = 0x40

var errNoTable = errors.New("/proc does not show this pid namespace")

var hasTable = sync.OnceValue(isOwnProc)

// HasTable reports whether the process table can be read. It cannot if /proc is absent, or was mounted for
// an outer pid namespace, where the numbers that kill takes here mean other processes. No process is found then.
func HasTable() bool { return hasTable() }

func isOwnProc() bool {
	self := strconv.Itoa(os.Getpid())
	var buffer [4096]byte
	status, _ := readSmall("/proc/self/status", buffer[:])
	// NSpid has a number for each namespace from that of /proc inwards. Two of them can be equal by chance.
	if _, rest, found := strings.Cut(status, "\nNSpid:\t"); found {
		return strings.HasPrefix(rest, self+"\n")
	}
	link, _ := os.Readlink("/proc/self")
	return link == self
}

func readStat(pid int) ([]string, error) {
	if !HasTable() {
		return nil, errNoTable
	}
	var buffer [1024]byte
	stat, err := readSmall("/proc/"+strconv.Itoa(pid)+"/stat", buffer[:])
	if err != nil {
		return nil, err
	}
	// The name may itself hold spaces and parentheses.
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= caughtField {
		return nil, fmt.Errorf("process %d: %w", pid, unix.ESRCH)
	}
	return fields, nil
}

// Lookup reads one row of the process table.
func Lookup(pid int) (Process, error) {
	fields, err := readStat(pid)
	if err != nil {
		return Process{}, err
	}
	process := Process{PID: pid}
	process.Parent, _ = strconv.Atoi(fields[parentField])
	process.Group, _ = strconv.Atoi(fields[groupField])
	process.Start, _ = strconv.ParseUint(fields[startField], 10, 64)
	// A process whose first thread has exited shows as a zombie while its other threads work.
	process.Zombie = strings.ContainsAny(fields[stateField], "ZX") && fields[threadsField] == "1"
	process.Stopped = strings.ContainsAny(fields[stateField], "Tt")
	flags, _ := strconv.ParseUint(fields[flagsField], 10, 64)
	process.Busy, process.Forked = strings.ContainsAny(fields[stateField], "RD"), flags&forkedFlag != 0
	process.ignored, _ = strconv.ParseUint(fields[ignoredField], 10, 64)
	return process, nil
}

// All reads the process table.
func All() []Process {
	var table []Process
	for _, pid := range pids() {
		if process, err := Lookup(pid); err == nil {
			table = append(table, process)
		}
	}
	return table
}

// Children lists those of a process's first thread, which is also the one given orphans, oldest first.
// It is empty on a kernel built without that file.
func Children(pid int) (children []int) {
	if !HasTable() {
		return nil
	}
	list, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))
	for word := range strings.FieldsSeq(string(list)) {
		if child, err := strconv.Atoi(word); err == nil {
			children = append(children, child)
		}
	}
	return children
}

// Arguments returns a process's command line, or nothing if it cannot be read.
func Arguments(pid int) []string {
	if !HasTable() {
		return nil
	}
	line, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
	if len(line) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
}

// Handles reports whether a process catches or blocks a signal. In doubt, it does.
func Handles(pid int, sig unix.Signal) bool {
	fields, err := readStat(pid)
	if err != nil {
		return true
	}
	blocked, _ := strconv.ParseUint(fields[blockedField], 10, 64)
	caught, _ := strconv.ParseUint(fields[caughtField], 10, 64)
	return (blocked|caught)>>(sig-1)&1 != 0
}

// Marks lists the words in the MarkVariable with which a process was started.
func Marks(pid int) []string {
	if !HasTable() {
		return nil
	}
	return readMarks(pid)
}

// AnyCarries reports whether another process carries the mark. That needs no pid of this namespace,
// so the /proc of an outer one serves too.
func AnyCarries(mark string) bool {
	self, _ := os.Readlink("/proc/self")
	return slices.ContainsFunc(pids(), func(pid int) bool { return strconv.Itoa(pid) != self && slices.Contains(readMarks(pid), mark) })
}

func readMarks(pid int) []string {
	environment, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	for entry := range strings.SplitSeq(string(environment), "\x00") {
		if marks, found := strings.CutPrefix(entry, MarkVariable+"="); found {
			return strings.Fields(marks)
		}
	}
	return nil
}

func pids() []int {
	entries, _ := os.ReadDir("/proc")
	var found []int
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			found = append(found, pid)
		}
	}
	return found
}

// BootID differs for each boot. It is empty if it cannot be read.
func BootID() string {
	var buffer [64]byte
	id, _ := readSmall("/proc/sys/kernel/random/boot_id", buffer[:])
	return strings.TrimSpace(id)
}

func readRealm() string {
	if !HasTable() {
		return ""
	}
	boot := BootID()
	if boot == "" {
		// A /proc with subset=pid has no boot id. Setting the clock changes this stand-in, which only makes processes Unknown.
		host, _ := os.Hostname()
		boot = fmt.Sprint(host, "@", time.Now().Add(-uptime()).Unix())
	}
	pidSpace, _ := os.Readlink("/proc/self/ns/pid")
	// Start times are shown relative to the reader's time namespace.
	timeSpace, _ := os.Readlink("/proc/self/ns/time")
	return boot + " " + pidSpace + " " + timeSpace
}

// Now is the Start of a process that starts now. The kernel counts it in hundredths of a second.
func Now() uint64 { return uint64(uptime() / (10 * time.Millisecond)) }

func uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now)
	return time.Duration(now.Nano())
}

// isFrozen knows the freezer of cgroup v2, which systemd mounts at one of these two places.
func isFrozen(pid int) bool {
	var buffer [4096]byte
	groups, _ := readSmall("/proc/"+strconv.Itoa(pid)+"/cgroup", buffer[:])
	_, path, _ := strings.Cut("\n"+groups, "\n0::/")
	path, _, _ = strings.Cut(path, "\n")
	return path != "" && slices.ContainsFunc([]string{"/sys/fs/cgroup/", "/sys/fs/cgroup/unified/"}, func(root string) bool {
		events, _ := readSmall(root+path+"/cgroup.events", buffer[:])
		return strings.Contains(events, "frozen 1")
	})
}

// readSmall takes three system calls where os.ReadFile takes ten, on a path that every run pays for.
func readSmall(path string, buffer []byte) (string, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", err
	}
	defer unix.Close(fd)
	n, err := unix.Read(fd, buffer)
	if err != nil {
		return "", err
	}
	return string(buffer[:n]), nil
}

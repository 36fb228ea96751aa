//go:build linux

package main

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// process is one living row of the process table. Its start time tells it from a later owner of its pid.
type process struct {
	pid, parent int
	start       uint64
}

// Positions in /proc/PID/stat, counted from the field after the command name.
const (
	stateField  = 0
	parentField = 1
	startField  = 19
)

// tick is the unit of a start time. Linux reports in hundredths of a second whatever its timer does.
const tick = 10 * time.Millisecond

func (p process) path(name string) string { return "/proc/" + strconv.Itoa(p.pid) + "/" + name }

func statFields(path string) []string {
	stat, _ := os.ReadFile(path)
	return strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
}

func lookUp(pid int) (p process, alive bool) {
	fields := statFields(process{pid: pid}.path("stat"))
	if len(fields) <= startField || strings.ContainsAny(fields[stateField], "ZX") {
		return p, false
	}
	p.pid = pid
	p.parent, _ = strconv.Atoi(fields[parentField])
	p.start, _ = strconv.ParseUint(fields[startField], 10, 64)
	return p, true
}

func descendants(root int) []process {
	entries, _ := os.ReadDir("/proc")
	children := map[int][]process{}
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if p, alive := lookUp(pid); alive {
				children[p.parent] = append(children[p.parent], p)
			}
		}
	}
	found := children[root]
	for i := 0; i < len(found); i++ {
		for _, child := range children[found[i].pid] {
			// A child older than its parent belongs to an earlier owner of that pid.
			if child.start >= found[i].start {
				found = append(found, child)
			}
		}
		delete(children, found[i].pid)
	}
	return found
}

// children costs far less than descendants, but may miss one while others come and go.
func (p process) children() []process {
	lists, _ := filepath.Glob(p.path("task/*/children"))
	var children []process
	for _, path := range lists {
		list, _ := os.ReadFile(path)
		for word := range strings.FieldsSeq(string(list)) {
			pid, _ := strconv.Atoi(word)
			if child, alive := lookUp(pid); alive && child.parent == p.pid {
				children = append(children, child)
			}
		}
	}
	return children
}

func (p process) args() []string { return p.list("cmdline") }

// environment is empty for a moment as a process starts a program, and again as it exits.
func (p process) environment() []string { return p.list("environ") }

func (p process) list(file string) []string {
	content, _ := os.ReadFile(p.path(file))
	if len(content) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(content), "\x00"), "\x00")
}

func (p process) alive() bool {
	current, alive := lookUp(p.pid)
	return alive && current.start == p.start
}

func (p process) age() time.Duration {
	var uptime unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime)
	return time.Duration(uptime.Nano()) - time.Duration(p.start)*tick
}

// isStopped asks of every thread, since each obeys a STOP in its own time.
func (p process) isStopped() bool {
	threads, _ := filepath.Glob(p.path("task/*/stat"))
	return len(threads) > 0 && !slices.ContainsFunc(threads, func(path string) bool {
		fields := statFields(path)
		return len(fields) == 0 || fields[stateField] != "T"
	})
}

// locksAShard tells that a guard on files is in mid-update.
func (p process) locksAShard() bool {
	descriptors, _ := os.ReadDir(p.path("fd"))
	return slices.ContainsFunc(descriptors, func(fd os.DirEntry) bool {
		file, err := os.Stat(p.path("fd/" + fd.Name()))
		details, _ := os.ReadFile(p.path("fdinfo/" + fd.Name()))
		name, _ := os.Readlink(p.path("fd/" + fd.Name()))
		// A worker also locks its queue's directory, for as long as it lives.
		isQueue := filepath.Base(filepath.Dir(name)) == "queue"
		return err == nil && file.IsDir() && !isQueue && strings.Contains(string(details), "FLOCK")
	})
}

// setSoftLimit goes no higher than the hard limit, and reports whether it reached the process.
func (p process) setSoftLimit(resource int, soft uint64) bool {
	var limit unix.Rlimit
	if unix.Prlimit(p.pid, resource, nil, &limit) != nil {
		return false
	}
	limit.Cur = min(soft, limit.Max)
	return p.alive() && unix.Prlimit(p.pid, resource, &limit, nil) == nil
}

// signal reports whether it reached the process. The pidfd is opened first and the start time
// compared after, so the signal cannot go to another process that has taken the pid.
func (p process) signal(sig syscall.Signal) bool {
	handle, err := os.FindProcess(p.pid)
	if err != nil {
		return false
	}
	defer func() { _ = handle.Release() }()
	return p.alive() && handle.Signal(sig) == nil
}

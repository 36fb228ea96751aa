//go:build linux

package main

import (
	"os"
	"strconv"
	"strings"
	"syscall"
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

func lookUp(pid int) (p process, alive bool) {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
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

func (p process) args() []string {
	line, _ := os.ReadFile("/proc/" + strconv.Itoa(p.pid) + "/cmdline")
	return strings.Split(strings.TrimSuffix(string(line), "\x00"), "\x00")
}

// signal reports whether it reached the process. The pidfd is opened first and the start time
// compared after, so the signal cannot go to another process that has taken the pid.
func (p process) signal(sig syscall.Signal) bool {
	handle, err := os.FindProcess(p.pid)
	if err != nil {
		return false
	}
	defer func() { _ = handle.Release() }()
	current, alive := lookUp(p.pid)
	return alive && current.start == p.start && handle.Signal(sig) == nil
}

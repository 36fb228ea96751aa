//go:build linux

package main

import (
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// shortage is a low soft limit, which is put on a running process and lifted again.
type shortage struct {
	of       string
	resource int
	limit    uint64
}

// noProcesses refuses every new process and thread. The kernel counts all of a user's against
// the limit, so under the storm no other number would have a known effect.
func noProcesses() *shortage { return &shortage{"processes", unix.RLIMIT_NPROC, 0} }

func fewDescriptors(d dice, least uint64) *shortage {
	return &shortage{"descriptors", unix.RLIMIT_NOFILE, least + d.Uint64N(12)}
}

// isMachineRoot is false for the root of a user namespace who is someone else outside it.
var isMachineRoot = sync.OnceValue(func() bool {
	mapping, _ := os.ReadFile("/proc/self/uid_map")
	fields := strings.Fields(string(mapping))
	return os.Getuid() == 0 && (len(fields) < 2 || fields[1] == "0")
})

// canBeImposed knows that the kernel does not hold root to the limit on processes.
func (s shortage) canBeImposed() bool { return s.resource != unix.RLIMIT_NPROC || !isMachineRoot() }

// impose reports whether it reached the process.
func (s shortage) impose(p process) bool { return p.setSoftLimit(s.resource, s.limit) }

func (s shortage) lift(p process) { p.setSoftLimit(s.resource, unix.RLIM_INFINITY) }

// Package pid names processes in a way that survives pid reuse and reboots.
package pid

import (
	"cmp"
	"errors"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
)

// MarkVariable lists the ids of the runs that a process is part of, and so marks a command's descendants.
// An id in any other variable proves nothing: "sudo guard cancel ID" has one in SUDO_COMMAND.
const MarkVariable = "GUARD_RUNS"

// Identity names one process for good. A pid alone proves nothing, as the kernel reuses it.
type Identity struct {
	PID   int    `json:"pid"`
	Start uint64 `json:"start,omitempty"`
	// Realm is the boot and the namespaces in which PID and Start have a meaning.
	Realm string `json:"realm,omitempty"`
}

// Liveness is what can be proved about an Identity from here.
type Liveness int

// Unknown covers another boot, another container and a process that the system hides.
const (
	Unknown Liveness = iota
	Alive
	Dead
)

// Process is one row of the process table.
type Process struct {
	PID, Parent, Group int
	Start              uint64
	Zombie             bool
	// Stopped is by a signal or by a tracer.
	Stopped bool
	// Busy is running or in an uninterruptible wait, and Forked has executed no program since its fork. Only Linux tells Busy.
	Busy, Forked bool
	ignored      uint64
}

var (
	realm = sync.OnceValue(readRealm)
	self  = sync.OnceValue(func() Identity { return Of(os.Getpid()) })
)

// Self identifies this process.
func Self() Identity { return self() }

// Of identifies the process that has this pid now.
func Of(pid int) Identity {
	process, err := Lookup(pid)
	if err != nil {
		return Identity{PID: pid}
	}
	return process.Identity()
}

// Liveness tells whether the process still runs.
func (id Identity) Liveness() Liveness {
	if !id.IsLocal() {
		return Unknown
	}
	if id == Self() {
		return Alive
	}
	process, err := Lookup(id.PID)
	switch {
	case err == nil && process.Start == id.Start && !process.Zombie:
		return Alive
	case err == nil, errors.Is(syscall.Kill(id.PID, 0), syscall.ESRCH):
		return Dead
	}
	return Unknown
}

// SinceReboot reports whether the process was of another boot than this one, and how long ago this one began.
func (id Identity) SinceReboot() (since time.Duration, rebooted bool) {
	if boot, _, _ := strings.Cut(id.Realm, " "); boot == "" || id.IsLocal() || boot == cmp.Or(BootID(), boot) {
		return 0, false
	}
	return uptime(), true
}

// Stopped reports whether this is provably that process, and a signal, a tracer or a frozen cgroup has stopped it.
// A process under strace is stopped for an instant at each system call.
func (id Identity) Stopped() bool {
	process, found := id.Lookup()
	return found && (process.Stopped || isFrozen(id.PID))
}

// Frozen reports whether this is provably that process, and its cgroup is frozen. No signal continues it then.
func (id Identity) Frozen() bool { return id.Liveness() == Alive && isFrozen(id.PID) }

// Ignores reports whether this is provably that process, and it ignores a signal.
func (id Identity) Ignores(sig syscall.Signal) bool {
	process, found := id.Lookup()
	return found && process.Ignores(sig)
}

// Ignores reports whether the process ignores one of the signals up to 31.
func (p Process) Ignores(sig syscall.Signal) bool { return p.ignored>>(sig-1)&1 != 0 }

// Identity names the process for good.
func (p Process) Identity() Identity { return Identity{PID: p.PID, Start: p.Start, Realm: realm()} }

// StartedAfter reports whether the process is the newer of the two. Within one tick of the clock, the higher pid is.
func (p Process) StartedAfter(other Identity) bool {
	return p.Start > other.Start || p.Start == other.Start && p.PID > other.PID
}

// Descendants lists what a process has started since another one began, with all below that.
func (id Identity) Descendants(since Identity) (found []Identity) {
	if id.Liveness() != Alive {
		return nil
	}
	children := map[int][]Identity{}
	for _, process := range All() {
		if process.StartedAfter(since) && process.Parent != since.PID {
			children[process.Parent] = append(children[process.Parent], process.Identity())
		}
	}
	for i, parent := 0, id; ; i++ {
		found = append(found, children[parent.PID]...)
		delete(children, parent.PID)
		if i == len(found) {
			return found
		}
		parent = found[i]
	}
}

// IsForbidden reports whether the pid belongs to a process that this one may not signal.
func (id Identity) IsForbidden() bool {
	return id.PID > 0 && id.Liveness() != Dead && errors.Is(syscall.Kill(id.PID, 0), syscall.EPERM)
}

// Lookup finds the process, if it is provably that one and still runs.
func (id Identity) Lookup() (process Process, found bool) {
	if !id.IsLocal() {
		return Process{}, false
	}
	process, err := Lookup(id.PID)
	return process, err == nil && process.Start == id.Start && !process.Zombie
}

// IsLocal reports whether the identity's numbers mean here what they meant where it was taken.
func (id Identity) IsLocal() bool { return id.PID > 0 && id.Realm != "" && id.Realm == realm() }

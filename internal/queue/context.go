package queue

import (
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"slices"

	"guard/internal/pid"
	"guard/internal/systemd"

	"golang.org/x/sys/unix"
)

// ProcessContext is what a process hands down to its children, besides its directory and environment.
// A job on files keeps its caller's. The niceness and limits are set again for the job;
// the isolation cannot be, so the job needs a worker that was started inside it.
type ProcessContext struct {
	// Boot tells one start of the machine from another, after which the numbers in Isolation mean nothing.
	Boot string `json:"boot,omitempty"`
	// Isolation spells the namespaces, the root directory and no_new_privs.
	Isolation string `json:"isolation"`
	Nice      int    `json:"nice,omitempty"`
	// Limits has the soft and the hard limit of each resource that is not unlimited.
	Limits map[string][2]uint64 `json:"limits,omitempty"`
	// Service is the systemd service whose cgroup the process is in, if any. Confinement is what else a service has imposed on it.
	Service     string   `json:"service,omitempty"`
	Confinement []string `json:"confinement,omitempty"`
}

// fatalLimits are the limits that end a process, or fail its writes. An ordinary shell has none of them.
var fatalLimits = [...]string{"cpu", "fsize", "as", "data"}

func ownContext() *ProcessContext {
	c := &ProcessContext{Nice: niceness(), Limits: map[string][2]uint64{}, Service: systemd.Own().Service(), Confinement: systemd.Confinement()}
	var root unix.Stat_t
	_ = unix.Stat("/", &root)
	c.Boot, c.Isolation = pid.BootID(), fmt.Sprintf("root:[%d:%d]%s", root.Dev, root.Ino, namespaces())
	for name, resource := range resources() {
		var limit unix.Rlimit
		if unix.Getrlimit(resource, &limit) == nil && limit.Cur != unix.RLIM_INFINITY {
			c.Limits[name] = [2]uint64{limit.Cur, limit.Max}
		}
	}
	return c
}

// callerContext is ownContext as this process was started. Go raises its own soft limit on open files,
// and reveals the old one only by giving it back to a child.
func callerContext() *ProcessContext {
	c := ownContext()
	if limit, isLimited := c.Limits["nofile"]; isLimited {
		shell := exec.Command("/bin/sh", "-c", "ulimit -S -n")
		shell.Env = []string{}
		answer, _ := shell.Output()
		if _, err := fmt.Sscan(string(answer), &limit[0]); err == nil {
			c.Limits["nofile"] = limit
		}
	}
	return c
}

func (c *ProcessContext) limit(name string) unix.Rlimit {
	if limit, found := c.Limits[name]; found {
		return unix.Rlimit{Cur: limit[0], Max: limit[1]}
	}
	return unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}
}

// isComparable is false for a context that is unknown, or of an earlier boot. Where Boot is unknown, as without /proc, it may be this one.
func (c *ProcessContext) isComparable(other *ProcessContext) bool {
	return c != nil && other != nil && (c.Boot == other.Boot || c.Boot == "" || other.Boot == "")
}

func (c *ProcessContext) sharesIsolation(other *ProcessContext) bool {
	return !c.isComparable(other) || c.Isolation == other.Isolation
}

// canGive reports whether a worker in this context can give a job the one that it wants.
// Nobody can give that of an earlier boot, so any worker will do. But one inside a service runs only that service's jobs.
func (c *ProcessContext) canGive(wanted *ProcessContext) bool {
	switch {
	case c != nil && wanted != nil && c.Service != "" && c.Service != wanted.Service:
		return false
	case !c.isComparable(wanted):
		return true
	case slices.ContainsFunc(c.Confinement, func(own string) bool { return !slices.Contains(wanted.Confinement, own) }):
		return false
	}
	for name := range c.Limits {
		own, asked := c.limit(name), wanted.limit(name)
		// The runner lives under the worker's soft limits until the command starts.
		if own.Max < asked.Max || own.Cur < asked.Cur && slices.Contains(fatalLimits[:], name) {
			return false
		}
	}
	return c.sharesIsolation(wanted) && c.Nice <= wanted.Nice
}

// Adopt gives this process the niceness and limits, as far as it may, and names those that it cannot have.
func (c *ProcessContext) Adopt() (err error) {
	if c == nil {
		return nil
	}
	own, resources := ownContext(), resources()
	if !own.sharesIsolation(c) {
		err = errors.New("the job has its worker's namespaces, root and no_new_privs, which are not its caller's")
	}
	// On Linux each thread has its own niceness. A runner leads its group, and this reaches them all.
	if own.Nice != c.Nice && (unix.Getpgrp() != unix.Getpid() || unix.Setpriority(unix.PRIO_PGRP, 0, c.Nice) != nil) {
		err = errors.Join(err, fmt.Errorf("the job has its worker's niceness, %d, in place of %d", own.Nice, c.Nice))
	}
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		wanted, most := c.limit(name), own.limit(name).Max
		if unix.Setrlimit(resources[name], &wanted) == nil {
			continue
		}
		_ = unix.Setrlimit(resources[name], &unix.Rlimit{Cur: min(wanted.Cur, most), Max: most})
		if wanted.Cur > most {
			err = errors.Join(err, fmt.Errorf("the job has its worker's lower limit on %s, %d", name, most))
		}
	}
	return err
}

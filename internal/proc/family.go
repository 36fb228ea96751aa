package proc

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"guard/internal/pid"
)

// family tells a child's descendants from other processes. Both maps go from pid to start time.
type family struct {
	// unrelated are guard's other children: its companions, a daemon from an earlier step, or the tee
	// that a shell started for "> >(tee log)" before it became guard.
	unrelated map[int]uint64
	// known were descendants when last seen, and stay so where orphans cannot be adopted.
	known map[int]uint64
}

func (f *family) exclude(processID int, start uint64) {
	if f.unrelated == nil {
		f.unrelated = map[int]uint64{}
	}
	f.unrelated[processID] = start
}

func (f *family) excludeExisting() {
	// Nearly always there are none, and one system call says so.
	for {
		reaped, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if err != nil {
			return
		}
		if reaped == 0 {
			break
		}
	}
	for _, process := range descend(pid.All(), func(p pid.Process) bool { return p.Parent == os.Getpid() }) {
		f.exclude(process.PID, process.Start)
	}
}

func has(set map[int]uint64, process pid.Process) bool {
	start, found := set[process.PID]
	return found && start == process.Start
}

// descend returns the living processes that are roots, or descend from one.
func descend(table []pid.Process, isRoot func(pid.Process) bool) []pid.Process {
	children := map[int][]pid.Process{}
	var found, living []pid.Process
	for _, process := range table {
		if isRoot(process) {
			found = append(found, process)
		} else {
			children[process.Parent] = append(children[process.Parent], process)
		}
	}
	for i := 0; i < len(found); i++ {
		found = append(found, children[found[i].PID]...)
		delete(children, found[i].PID)
		if !found[i].Zombie {
			living = append(living, found[i])
		}
	}
	return living
}

// descendants lists the child and all that it started.
func (c *Child) descendants(table []pid.Process) []pid.Process {
	self := os.Getpid()
	return c.family.gather(table, c.Identity.PID, func(p pid.Process) bool {
		return p.Parent == self && !has(c.family.unrelated, p) || p.Group == c.Identity.PID && !c.reaped
	})
}

// gather lists and remembers what descends from the roots or from an earlier member, less the queue.
func (f *family) gather(table []pid.Process, command int, isRoot func(pid.Process) bool) []pid.Process {
	members := descend(table, func(p pid.Process) bool { return has(f.known, p) || isRoot(p) })
	queue := descend(members, func(p pid.Process) bool { return p.PID != command && servesQueue(p) })
	members = slices.DeleteFunc(members, func(p pid.Process) bool { return slices.Contains(queue, p) })
	f.known = map[int]uint64{}
	for _, process := range members {
		f.known[process.PID] = process.Start
	}
	return members
}

// servesQueue spots a background worker or a job's runner. The command may have started it,
// with "guard schedule", but other callers' jobs depend on it.
func servesQueue(process pid.Process) bool {
	if process.Group != process.PID {
		return false
	}
	args := pid.Arguments(process.PID)
	return len(args) >= 3 && (args[1] == "run-job" || args[1] == "worker" && args[2] == "--background") && isGuard(args)
}

func isGuard(args []string) bool {
	self, _ := os.Executable()
	// The two names differ where guard is a link to a versioned file.
	return len(args) > 0 && slices.Contains([]string{filepath.Base(self), filepath.Base(os.Args[0])}, filepath.Base(args[0]))
}

// groupmates are the child's descendants in guard's own group, less those that a nested guard will forward to.
func (c *Child) groupmates() []pid.Process {
	all := descend(pid.All(), func(p pid.Process) bool { return p.PID == c.Identity.PID })
	nested := descend(all, func(p pid.Process) bool { return p.Parent != os.Getpid() && isGuard(pid.Arguments(p.Parent)) })
	return slices.DeleteFunc(all, func(p pid.Process) bool {
		return p.PID == c.Identity.PID || p.Group != syscall.Getpgrp() || slices.Contains(nested, p)
	})
}

// signalEach passes over a process that has ended since it was listed.
func signalEach(processes []pid.Process, sig syscall.Signal) {
	for _, process := range processes {
		if now, err := pid.Lookup(process.PID); err == nil && now.Start == process.Start {
			_ = syscall.Kill(process.PID, sig)
		}
	}
}

// familyGone looks twice, since a process that forks and exits during a look escapes it. Such a one
// leaves guard a new zombie, as orphans are no longer reaped once the child has been.
func (c *Child) familyGone() bool {
	var zombies [2]int
	for look := range zombies {
		table := pid.All()
		if len(c.descendants(table)) > 0 {
			return false
		}
		for _, process := range table {
			if process.Zombie && process.Parent == os.Getpid() {
				zombies[look]++
			}
		}
	}
	return zombies[0] == zombies[1]
}

// killOrphans is quick enough for a chain of brief processes, each of which would be gone before the whole table was read.
func (c *Child) killOrphans() {
	for _, id := range slices.Backward(pid.Adopted()) {
		orphan, err := pid.Lookup(id)
		if err == nil && orphan.Parent == os.Getpid() && !orphan.Zombie && !has(c.family.unrelated, orphan) && !servesQueue(orphan) {
			_ = syscall.Kill(id, syscall.SIGKILL)
		}
	}
}

// signalFamily sends each signal to every descendant, once.
func (c *Child) signalFamily(signals ...syscall.Signal) {
	members := c.descendants(pid.All())
	for _, sig := range signals {
		// The group is signalled as one, which a fork under way cannot slip past.
		grouped := !c.reaped && syscall.Kill(-c.Identity.PID, sig) == nil
		reachedChild := grouped || c.reaped
		for _, member := range members {
			reachedChild = reachedChild || member.PID == c.Identity.PID
			if now, err := pid.Lookup(member.PID); err == nil && now.Start == member.Start && (!grouped || now.Group != c.Identity.PID) {
				_ = syscall.Kill(member.PID, sig)
			}
		}
		if !reachedChild {
			// The process table hides it, as it may a set-uid program.
			_ = syscall.Kill(c.Identity.PID, sig)
		}
	}
}

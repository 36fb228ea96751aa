package proc

import (
	"os"
	"slices"
	"syscall"

	"guard/internal/pid"
)

// family tells a child's descendants from other processes. Both maps go from pid to start time.
type family struct {
	// unrelated are guard's other children: its companions, a daemon from an earlier step, or the tee
	// that a shell started for "> >(tee log)" before it became guard.
	unrelated map[int]uint64
	// unrelatedGroups are the groups of those, by which guard knows the orphans that they leave it later.
	unrelatedGroups []int
	// known were descendants when last seen, and stay so where orphans cannot be adopted.
	known map[int]uint64
	// mark, if set, is the run's word in pid.MarkVariable.
	mark string
	// seeksMark has the mark show a process to be a descendant, if it started no earlier than the command.
	seeksMark bool
	// exempt, if set, picks descendants that are left alone, with all below them.
	exempt func(pid.Process) bool
}

// trackDescendants has guard adopt orphans from now on, and notes its descendants that are not the child's.
func (c *Child) trackDescendants() {
	c.tracking = true
	// Adopting comes last, so that none of the child's orphans is noted.
	defer adoptOrphans()
	// Before the fork, guard nearly always has no children, and one system call says so.
	if c.Identity.PID == 0 && !reapEnded(anyChild) {
		return
	}
	for _, process := range descend(pid.All(), func(p pid.Process) bool { return p.Parent == os.Getpid() && p.PID != c.Identity.PID }) {
		c.family.unrelated[process.PID] = process.Start
		if c.ownGroup || process.Group != syscall.Getpgrp() {
			c.family.unrelatedGroups = append(c.family.unrelatedGroups, process.Group)
		}
	}
}

// isAdopted reports whether a process is guard's child, and not an unrelated one.
func (f *family) isAdopted(process pid.Process) bool {
	return process.Parent == os.Getpid() && !has(f.unrelated, process) && !slices.Contains(f.unrelatedGroups, process.Group) &&
		!f.isOfAnotherRun(process)
}

// isOfAnotherRun spots the daemon of someone else's job, which guard inherits if its command happened to start the worker.
func (f *family) isOfAnotherRun(process pid.Process) bool {
	marks := pid.Marks(process.PID)
	return f.mark != "" && len(marks) > 0 && !slices.Contains(marks, f.mark)
}

func (f *family) isExempt(process pid.Process) bool { return f.exempt != nil && f.exempt(process) }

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
	return c.family.gather(table, c.Identity, func(p pid.Process) bool {
		return c.family.isAdopted(p) || !c.reaped && (p.PID == c.Identity.PID || p.Group == c.Identity.PID)
	})
}

// holdsGroup reports whether the child's group has a member that guard has yet to reap. That keeps the group's
// number from being reused, so it can be signalled even where the process table shows nothing.
func (c *Child) holdsGroup() bool {
	return !c.reaped || c.tracking && reapEnded(-c.Identity.PID)
}

// gather lists and remembers what descends from the roots, a marked process or an earlier member, less the exempt.
func (f *family) gather(table []pid.Process, command pid.Identity, isRoot func(pid.Process) bool) []pid.Process {
	isMarked := func(p pid.Process) bool {
		return f.seeksMark && p.Start >= command.Start && p.PID != os.Getpid() && slices.Contains(pid.Marks(p.PID), f.mark)
	}
	members := descend(table, func(p pid.Process) bool { return has(f.known, p) || isRoot(p) || isMarked(p) })
	exempt := descend(members, func(p pid.Process) bool { return p.PID != command.PID && f.isExempt(p) })
	members = slices.DeleteFunc(members, func(p pid.Process) bool { return slices.Contains(exempt, p) })
	f.known = map[int]uint64{}
	for _, process := range members {
		f.known[process.PID] = process.Start
	}
	return members
}

// groupmates are the child's descendants in guard's own group, less those that a nested guard will forward to.
func (c *Child) groupmates() []pid.Process {
	all := descend(pid.All(), func(p pid.Process) bool { return p.PID == c.Identity.PID })
	nested := descend(all, func(p pid.Process) bool { return p.Parent != os.Getpid() && IsGuard(pid.Arguments(p.Parent)) })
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

// familyGone reports whether every descendant has ended. One that forks and exits while the table is read can be
// missed, but leaves guard a new zombie, as Wait reaps no orphans after the child. So two looks must agree.
func (c *Child) familyGone() bool {
	if c.holdsGroup() {
		return false
	}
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

// killOrphans kills guard's adopted children without reading the whole table. That is quick enough to catch
// a process that keeps forking and exiting.
func (c *Child) killOrphans() {
	for _, id := range slices.Backward(pid.Children(os.Getpid())) {
		orphan, err := pid.Lookup(id)
		if err == nil && c.family.isAdopted(orphan) && !orphan.Zombie && !c.family.isExempt(orphan) {
			_ = syscall.Kill(id, syscall.SIGKILL)
		}
	}
}

// signalFamily sends each signal to every descendant, once.
func (c *Child) signalFamily(signals ...syscall.Signal) {
	members := c.descendants(pid.All())
	for _, sig := range signals {
		// The group is signalled as one, which a fork under way cannot slip past.
		grouped := c.holdsGroup() && syscall.Kill(-c.Identity.PID, sig) == nil
		reachedChild := grouped || c.reaped
		for _, member := range members {
			reachedChild = reachedChild || member.PID == c.Identity.PID
			if now, err := pid.Lookup(member.PID); err == nil && now.Start == member.Start && (!grouped || now.Group != c.Identity.PID) {
				_ = syscall.Kill(member.PID, sig)
			}
		}
		if !reachedChild {
			// The process table does not show the child, but its number is safe until guard reaps it.
			_ = syscall.Kill(c.Identity.PID, sig)
		}
	}
}

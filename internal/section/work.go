package section

import (
	"slices"
	"sync"
	"syscall"
	"time"

	"guard/internal/keys"
	"guard/internal/pid"
)

// lookEvery is how often the keeper notes the children of its script. The kernel forgets whose they were when the script dies.
const lookEvery = 50 * time.Millisecond

// work is the processes for which the keeper holds the key: the script, and any commands that outlive it after a kill or a cancel.
type work struct {
	mutex      sync.Mutex
	processes  []pid.Identity
	terminated bool
}

// follow returns when all of the work has ended, beginning with the script. Meanwhile the record names one of its processes.
func (w *work) follow(slot *keys.Slot, script pid.Process) {
	for current, found := script, true; found; {
		ended := slot.Started(current.Identity())
		survivors := awaitSurvivors(current)
		ended()
		current, found = w.next(survivors)
	}
}

// next adds the survivors of a process to the work, and picks one process that has yet to end.
func (w *work) next(survivors []pid.Identity) (process pid.Process, found bool) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	survivors = slices.DeleteFunc(survivors, func(survivor pid.Identity) bool { return slices.Contains(w.processes, survivor) })
	if w.terminated {
		// These were started just as the others were sent TERM.
		survivors = keys.Terminate(survivors, pid.Self())
	}
	w.processes = append(w.processes, survivors...)
	for _, candidate := range w.processes {
		if process, found = candidate.Lookup(); found {
			break
		}
	}
	return process, found
}

// terminate sends TERM, once, to the work and all that it has started. Those then count as work too.
func (w *work) terminate() {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if !w.terminated {
		w.processes, w.terminated = keys.Terminate(w.processes, pid.Self()), true
	}
}

// awaitSurvivors blocks until a process has ended, and returns the commands that it leaves running in the foreground.
func awaitSurvivors(last pid.Process) (survivors []pid.Identity) {
	process := last.Identity()
	var children []pid.Identity
	lookedAt := pid.Self().Start
	for process.Liveness() != pid.Dead {
		now := pid.Now()
		var seen []pid.Identity
		for _, child := range pid.Children(process.PID) {
			seen = append(seen, pid.Of(child))
		}
		// A process that has died during the look has no children to show.
		if current, found := process.Lookup(); found {
			last, children, lookedAt = current, seen, now
		}
		awaitExit(process, lookEvery)
	}
	table := pid.All()
	// A child that is newer than the last look is now an orphan in the process's group. If the process was itself
	// left behind by the one that started it, then so may its siblings be, and nothing tells them from its children.
	isOrphan := func(p pid.Process) bool {
		return p.Group == last.Group && !slices.ContainsFunc(table, func(parent pid.Process) bool { return parent.PID == p.Parent && parent.Group == p.Group })
	}
	// The parent is looked up after the table was read, since it may have ended meanwhile.
	parent, err := pid.Lookup(last.Parent)
	orphansAreItsOwn := last.Group == last.PID || err == nil && !parent.Zombie && parent.Group == last.Group
	for _, p := range table {
		isChild := slices.Contains(children, p.Identity()) || orphansAreItsOwn && p.Start >= lookedAt && isOrphan(p)
		// A script makes the commands that it starts with & ignore INT.
		inBackground := p.Ignores(syscall.SIGINT) && !last.Ignores(syscall.SIGINT)
		if isChild && !inBackground && p.StartedAfter(pid.Self()) {
			survivors = append(survivors, p.Identity())
		}
	}
	return survivors
}

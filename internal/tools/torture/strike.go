//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

const meanStrikeGap = 16 * ms

// role is the part that a process plays in a round.
type role string

const (
	noRole      role = ""
	guardRole   role = "guard"
	commandRole role = "command"
	workerRole  role = "worker"
	runnerRole  role = "job runner"
	daemonRole  role = "daemon"
)

type actor struct {
	process
	role role
	line string
}

// actors are the storm's living processes, less guard's small helper shells.
func (r *round) actors() []actor {
	var actors []actor
	for _, p := range descendants(r.keeper) {
		args := p.args()
		if role := r.roleOf(args); role != noRole && isOfStorm(p) {
			actors = append(actors, actor{p, role, fmt.Sprintf("pid %d: %s", p.pid, strings.Join(args[1:], " "))})
		}
	}
	return actors
}

// isOfStorm is false for the processes of a drill, and for any that cannot be told from them just now.
func isOfStorm(p process) bool {
	env := p.environment()
	return len(env) > 0 && !slices.ContainsFunc(env, func(entry string) bool { return strings.HasPrefix(entry, drillVariable+"=") })
}

func (r *round) roleOf(args []string) role {
	switch {
	case len(args) < 2:
		return noRole
	case args[0] == r.self && args[1] == commandPart:
		if last := args[len(args)-1]; strings.HasSuffix(last, " "+string(daemon)) || strings.HasSuffix(last, " "+string(child)) {
			return daemonRole
		}
		return commandRole
	case args[0] != r.dir.guard():
		return noRole
	case args[1] == "worker":
		return workerRole
	case args[1] == "run-job":
		return runnerRole
	}
	return guardRole
}

// strike deals the faults that take an instant.
func (r *round) strike(storm context.Context) {
	d := r.dice("strikes")
	for sleep(storm, d.between(0, 2*meanStrikeGap)) {
		sig := oneOf(d, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM)
		switch roll, victim := d.IntN(100), d.Int(); {
		case roll < 20:
			r.signalOne(guardRole, sig, victim)
		case roll < 45:
			r.signalOne(commandRole, sig, victim)
		case roll < 55:
			r.signalOne(runnerRole, sig, victim)
		case roll < 58:
			r.signalOne(workerRole, sig, victim)
		case roll < 60:
			r.remove("lock file deleted", r.lockFile())
		case r.onRedis():
			r.loseReply(storm, roll < 63)
		case roll < 62:
			r.remove("all presence files deleted", r.presences()...)
		default:
			if path, found := pick(victim, r.presences()); found {
				r.remove("presence file deleted", path)
			}
		}
	}
}

func (r *round) signalOne(wanted role, sig syscall.Signal, roll int) {
	// A guard that is older than most may be hung, and a kill would hide that from the check at the round's end.
	oldest := 500 * ms
	if r.onRedis() {
		oldest += r.lease
	}
	candidates := slices.DeleteFunc(r.actors(), func(a actor) bool { return a.role != wanted || a.role != workerRole && a.age() > oldest })
	if victim, found := pick(roll, candidates); found && victim.signal(sig) {
		r.hit(fmt.Sprintf("%s sent %s", wanted, unix.SignalName(sig)), victim.line)
	}
}

// presences are the locked files by which runs, waiters, jobs and workers show that they live, and their bells.
func (r *round) presences() []string {
	ofKeys, _ := filepath.Glob(filepath.Join(r.stateDir(), "runs", "*"))
	ofQueue, _ := filepath.Glob(filepath.Join(r.stateDir(), "queue", "*", "runs", "*"))
	return append(ofKeys, ofQueue...)
}

// remove counts as one fault, however many files go.
func (r *round) remove(kind string, paths ...string) {
	var removed []string
	for _, path := range paths {
		if os.Remove(path) == nil {
			removed = append(removed, strings.TrimPrefix(path, string(r.dir)))
		}
	}
	if len(removed) > 0 {
		r.hit(kind, strings.Join(removed, " "))
	}
}

// Package systemd answers two questions before a background worker is started: will systemd kill this process's
// children when it ends, and can a child be moved out of their reach?
//
// It asks systemd's own programs, since a D-Bus library would slow the start of every call.
// Where systemd does not manage the machine, it starts no program, and nothing is known to end.
package systemd

import (
	"os"
	"strings"
	"sync"
)

// Running reports whether systemd manages this machine, by the test that sd_booted(3) describes.
var Running = sync.OnceValue(func() bool {
	_, err := os.Lstat("/run/systemd/system/")
	return err == nil
})

// Unit is the service or scope that a process is in. It is zero if there is none.
type Unit struct {
	// Name is, for example, backup.service or session-3.scope.
	Name string
	// Owner is the id of the user whose login or manager has the unit, and is empty for the system's own units.
	Owner string
	// InUserManager is set for what "systemctl --user" lists.
	InUserManager bool
}

// Own is the unit of this process.
func Own() Unit {
	if !Running() {
		return Unit{}
	}
	cgroups, _ := os.ReadFile("/proc/self/cgroup")
	return unitOf(string(cgroups))
}

// unitOf reads systemd's hierarchy: the named one of cgroup v1, or else the unified one.
func unitOf(cgroups string) (unit Unit) {
	_, path, found := strings.Cut(cgroups, ":name=systemd:")
	if !found {
		_, path, _ = strings.Cut("\n"+cgroups, "\n0::")
	}
	path, _, _ = strings.Cut(path, "\n")
	for name := range strings.SplitSeq(path, "/") {
		switch {
		case strings.HasPrefix(name, "user@"):
			unit.InUserManager = true
		case strings.HasSuffix(name, ".service"), strings.HasSuffix(name, ".scope"):
			// systemd puts "_" before a name that the kernel might take for a file of its own.
			unit.Name = strings.TrimPrefix(name, "_")
			return unit
		case strings.HasPrefix(name, "user-") && unit.Owner == "":
			unit.Owner = strings.TrimSuffix(strings.TrimPrefix(name, "user-"), ".slice")
		}
	}
	return Unit{}
}

// Service names the unit if it is a service, whose limits and lifetime a worker inside it would pass on to its jobs.
// It is empty for guard's own services, which exist to hold jobs.
func (u Unit) Service() string {
	switch {
	case !strings.HasSuffix(u.Name, ".service"), u.Name == "guard-resume.service", u.Name == "guard-worker.service":
		return ""
	case u.InUserManager:
		return "user/" + u.Name
	}
	return u.Name
}

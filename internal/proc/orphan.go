package proc

import (
	"slices"
	"syscall"
	"time"

	"guard/internal/pid"
)

// StopOrphan ends a command whose guard has died, with the descendants that can still be traced to it:
// TERM, then KILL after the grace. It does nothing unless the process is provably still that command.
func StopOrphan(command pid.Identity, grace time.Duration) {
	if command.Liveness() != pid.Alive {
		return
	}
	tree := family{known: map[int]uint64{command.PID: command.Start}}
	killAt := time.Now().Add(grace)
	signals := []syscall.Signal{syscall.SIGTERM, syscall.SIGCONT}
	for pause := firstRescan; ; pause = min(2*pause, lastRescan) {
		table := pid.All()
		// The group's number cannot have been reused while a known member is still in it.
		isOwnGroup := slices.ContainsFunc(table, func(p pid.Process) bool { return p.Group == command.PID && has(tree.known, p) })
		members := tree.gather(table, command.PID, func(p pid.Process) bool { return isOwnGroup && p.Group == command.PID })
		// One that may not be signalled would be waited for in vain.
		members = slices.DeleteFunc(members, func(p pid.Process) bool { return syscall.Kill(p.PID, 0) != nil })
		if len(members) == 0 {
			return
		}
		for _, sig := range signals {
			signalEach(members, sig)
		}
		time.Sleep(pause)
		if signals = nil; !time.Now().Before(killAt) {
			signals = []syscall.Signal{syscall.SIGKILL}
		}
	}
}

package proc

import (
	"context"
	"slices"
	"syscall"
	"time"

	"guard/internal/pid"
)

// StopOrphan ends a command whose guard has died, with the descendants that can still be traced to it, by the
// Signal, KillAfter and Mark of the limits. It does nothing unless the process is provably still that command.
// If the guard died before it had noted the command's pid, the mark alone finds them.
// It returns when they are gone, or when the context ends.
func StopOrphan(ctx context.Context, command pid.Identity, limits Limits, exempt func(pid.Process) bool) {
	isKnown := command.PID != 0
	if isKnown && command.Liveness() != pid.Alive {
		return
	}
	tree := family{known: map[int]uint64{command.PID: command.Start}, mark: limits.Mark, seeksMark: true, exempt: exempt}
	killAt := time.Now().Add(limits.KillAfter)
	signals := limits.firstSignals()
	for pause := firstRescan; ; pause = min(2*pause, lastRescan) {
		table := pid.All()
		// The group's number cannot have been reused while a known member is still in it.
		isOwnGroup := isKnown && slices.ContainsFunc(table, func(p pid.Process) bool { return p.Group == command.PID && has(tree.known, p) })
		members := tree.gather(table, command, func(p pid.Process) bool { return isOwnGroup && p.Group == command.PID })
		// One that may not be signalled would be waited for in vain.
		members = slices.DeleteFunc(members, func(p pid.Process) bool { return syscall.Kill(p.PID, 0) != nil })
		if len(members) == 0 {
			return
		}
		for _, sig := range signals {
			signalEach(members, sig)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		signals = nil
		if !time.Now().Before(killAt) {
			signals = []syscall.Signal{syscall.SIGKILL}
		}
	}
}

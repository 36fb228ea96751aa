package guard

import (
	"os"
	"slices"
	"strings"
	"sync"

	"guard/internal/pid"
	"guard/internal/rules"
)

// InsideOf returns a test of whether this process is part of a run. Besides the run's
// mark in the environment it looks up the process tree, since sudo and env -i drop the mark.
func InsideOf(environ []string) func(rules.Holder) bool {
	above := sync.OnceValue(ancestors)
	return func(holder rules.Holder) bool {
		return slices.Contains(enclosingRuns(environ), holder.ID) ||
			slices.Contains(above(), holder.Guard) || holder.Section && slices.Contains(above(), holder.Command)
	}
}

// ancestors lists the processes above this one, nearest first.
func ancestors() (above []pid.Identity) {
	for next := os.Getppid(); next > 0; {
		process, err := pid.Lookup(next)
		if err != nil {
			break
		}
		above, next = append(above, pid.Of(next)), process.Parent
	}
	return above
}

func enclosingRuns(environ []string) []string {
	for _, entry := range environ {
		if ids, ok := strings.CutPrefix(entry, runsVariable+"="); ok {
			return strings.Fields(ids)
		}
	}
	return nil
}

// InHook reports whether an environment is that of a hook.
func InHook(environ []string) bool {
	return slices.ContainsFunc(environ, func(entry string) bool { return strings.HasPrefix(entry, "GUARD_OUTCOME=") })
}

// Package section is guard acquire and guard release. A section is the run between the two.
// Since acquire must return while the key stays held, a process of its own, the keeper, holds the key for a script.
// A hold by --owner has no keeper, and lives in the key's record alone (hold.go).
//
// The protocol. guard acquire starts itself again, as the keeper, with a socket for its stdin. The keeper waits
// for the slot on the caller's stdout and stderr, and if it gets none, exits with the summary and the status for acquire to pass on.
// If it gets one, it lets go of all that it shares with the caller, sends a summary of the call, and waits for a byte in return.
// It then holds the slot until the script releases it, or has ended with its foreground command (work.go).
// If the socket closes before that byte comes,
// acquire was interrupted or has died, and the script must think that it failed, so the keeper gives up.
//
// A keeper that holds a slot ignores the signals that it can. Whoever ends a whole service or run reaches
// the script too, and the script may need its key while it cleans up.
package section

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/guard"
	"guard/internal/keys"
	"guard/internal/pid"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/text"
)

// NewCall is the call that takes a key for a script.
func NewCall(spec guard.Spec, script pid.Identity, surroundings guard.Surroundings) *guard.Call {
	name := "script"
	if args := pid.Arguments(script.PID); len(args) > 0 {
		// A login shell's name starts with a dash.
		name = strings.TrimPrefix(args[0], "-")
	}
	call := newCall(spec, name, surroundings)
	call.Request.Holder.Command, call.Request.Holder.Section = script, true
	return call
}

// Keep is the keeper's end: the steps of a run, with the handshake between them.
func Keep(ctx context.Context, call *guard.Call) guard.Ending {
	spec, script := call.Spec, call.Request.Holder.Command
	waiting, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	go func() {
		for script.Liveness() != pid.Dead {
			awaitExit(script, time.Hour)
		}
		abandon(fmt.Errorf("process %d, which was to hold the key, has ended", script.PID))
	}()
	confirmed := make(chan bool, 1)
	go func() {
		confirmed <- receive(os.Stdin)
		abandon(proc.Interrupted{Signal: unix.SIGHUP})
	}()
	slot, outcome := call.Acquire(waiting)
	if slot == nil {
		return call.Finish(nil, outcome)
	}
	if call.Store.Traits().Unguarded && len(spec.LockFiles) == 0 {
		// There is nothing to hold, and no release could find this process.
		call.Finish(slot, guard.Ending{})
		return guard.Held
	}
	if interrupt := call.SendOwedAlerts(slot); interrupt != 0 {
		return call.Finish(slot, guard.Ending{Signal: interrupt, Result: rules.Result{ExitCode: new(128 + int(interrupt))}})
	}
	cutTether := func() {}
	if slot.IsLeased() || len(spec.LockFiles) > 0 {
		var err error
		if cutTether, err = startTether(script); err != nil {
			return call.Finish(slot, guard.NotStarted(err))
		}
	}
	defer cutTether()
	if err := detach(); err != nil {
		return call.Finish(slot, guard.NotStarted(err))
	}
	// The script cannot start a command before it is told that it has the key, and may die at any time after.
	process, lives := script.Lookup()
	if !lives || !Tell(call.Summarize(guard.Held)) || !<-confirmed {
		return call.Finish(slot, guard.Ending{})
	}
	outcome = hold(ctx, slot, process)
	cutTether()
	// A signal that was ignored must not cut short the recording of the result.
	call.Signals = nil
	return call.Finish(slot, outcome)
}

// newCall is the call for a section. Under rules that tell a success from a failure, its release must say which it was.
func newCall(spec guard.Spec, name string, surroundings guard.Surroundings) *guard.Call {
	// The keeper leaves the script's directory, where an alert must still run.
	dir, _ := os.Getwd()
	spec.Dir = text.Raw(dir)
	call := guard.NewSection(spec, name, surroundings)
	holder := &call.Request.Holder
	for _, claim := range append([]keys.Claim{call.Request.Claim}, call.Request.AndKeys...) {
		holder.Keys = append(holder.Keys, claim.Key)
		holder.NeedsStatus = holder.NeedsStatus || claim.Policy.TellsOutcomesApart() || claim.ExpectEvery != nil && *claim.ExpectEvery > 0
	}
	return call
}

// hold keeps a slot until the script releases it, or its work has ended. A cancel or a lost lease sends that work TERM.
func hold(ctx context.Context, slot *keys.Slot, process pid.Process) guard.Ending {
	section := slot.Holder()
	script := &work{processes: []pid.Identity{section.Command}}
	ctx, ended := context.WithCancel(ctx)
	defer ended()
	go func() {
		script.follow(slot, process)
		ended()
	}()
	for {
		held, release := slot.Context(ctx)
		<-held.Done()
		cause := context.Cause(held)
		release()
		status, isReleased := errors.AsType[keys.Released](cause)
		switch {
		case errors.Is(cause, keys.ErrCancelled):
			section.Stop = &rules.Stop{Cause: rules.StopCancelled}
		case errors.Is(cause, keys.ErrSuperseded):
			section.Stop = &rules.Stop{Cause: rules.StopSuperseded}
		case errors.Is(cause, keys.ErrLeaseLost):
			script.terminate()
			return guard.Ending{Result: rules.Result{Outcome: rules.Errored, Reason: rules.ReasonLost, ExitCode: new(rules.StatusFault), Attempts: 1}, Err: cause}
		case isReleased:
			section.Released = new(int(status))
			fallthrough
		default:
			return guard.Ending{Result: section.SectionResult()}
		}
		// The key stays held, since the script may need it while it cleans up.
		script.terminate()
		slot.HeedStop()
	}
}

// detach leaves the caller's session, directory and streams, so that no pipeline or unmount waits for the keeper.
func detach() error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	if _, err := unix.Setsid(); err != nil {
		return err
	}
	_ = os.Chdir("/")
	return errors.Join(unix.Dup2(int(null.Fd()), 1), unix.Dup2(int(null.Fd()), 2))
}

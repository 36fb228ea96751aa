// Package section is the process behind guard acquire, which must return while the key stays held.
//
// The protocol. guard acquire starts itself again, as the keeper, with a socket for its stdin. The keeper waits
// for the slot on the caller's stdout and stderr, and if it gets none, exits with the status for acquire to pass on.
// If it gets one, it lets go of all that it shares with the caller, sends a byte, and waits for one in return.
// It then holds the slot until the script releases it or ends. If the socket closes before that byte comes,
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
	"time"

	"golang.org/x/sys/unix"

	"guard/internal/guard"
	"guard/internal/pid"
	"guard/internal/proc"
)

// Keep is the keeper's end: the steps of a run, with the handshake between them.
func Keep(ctx context.Context, spec guard.Spec, script pid.Identity, surroundings guard.Surroundings) guard.Ending {
	call := guard.NewSection(spec, script, surroundings)
	scriptLives := whileAlive(ctx, script)
	waiting, abandon := context.WithCancelCause(scriptLives)
	defer abandon(nil)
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
		return call.Finish(slot, guard.Ending{})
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
	if !send(os.Stdin) || !<-confirmed {
		return call.Finish(slot, guard.Ending{})
	}
	outcome = call.Hold(scriptLives, slot)
	cutTether()
	// A signal that was ignored must not cut short the recording of the result.
	call.Signals = nil
	return call.Finish(slot, outcome)
}

// lookEvery is how often the keeper looks for the script where the system sends no word of its end.
const lookEvery = 100 * time.Millisecond

// whileAlive returns a context that ends with the script.
func whileAlive(parent context.Context, script pid.Identity) context.Context {
	ctx, end := context.WithCancelCause(parent)
	go func() {
		awaitExit(script)
		for script.Liveness() != pid.Dead {
			time.Sleep(lookEvery)
		}
		end(fmt.Errorf("process %d, which was to hold the key, has ended", script.PID))
	}()
	return ctx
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

// Package keeper is the process behind guard acquire, which must return while the key stays held.
//
// The protocol. guard acquire starts itself again, as the keeper, with a socket for its stdin. The keeper waits
// for the slot on the caller's stdout and stderr, and if it gets none, exits with the status for acquire to pass on.
// If it gets one, it lets go of all that it shares with the caller, sends a byte, and waits for one in return.
// It then holds the slot until the script releases it or ends. If the socket closes before that byte comes,
// acquire has died, and the script must think that it failed, so the keeper gives up.
package keeper

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"guard/internal/guard"
	"guard/internal/keys"
	"guard/internal/pid"
	"guard/internal/proc"
)

// scriptVariable makes guard acquire the keeper. Its value is the pid of the script.
const scriptVariable = "GUARD_KEEPER_OF"

// Script is the process for which this one is the keeper, if it is one.
func Script() (script pid.Identity, isKeeper bool) {
	number, err := strconv.Atoi(os.Getenv(scriptVariable))
	if err != nil {
		return script, false
	}
	return pid.Of(number), true
}

// Start is acquire's end. It returns nil once the key is held, and otherwise how the keeper ended.
func Start(script int) (*os.ProcessState, error) {
	self, err := proc.Self()
	if err != nil {
		return nil, err
	}
	proc.SealDescriptors()
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	unix.CloseOnExec(pair[0])
	unix.CloseOnExec(pair[1])
	near, far := os.NewFile(uintptr(pair[0]), "keeper"), os.NewFile(uintptr(pair[1]), "acquire")
	defer near.Close()
	env := append(os.Environ(), scriptVariable+"="+strconv.Itoa(script))
	keeper, err := os.StartProcess(self, os.Args, &os.ProcAttr{Env: env, Files: []*os.File{far, os.Stdout, os.Stderr}})
	_ = far.Close()
	if err != nil {
		return nil, fmt.Errorf("cannot start the process that holds the key: %w", err)
	}
	if n, _ := near.Read(make([]byte, 1)); n == 1 {
		if _, err := near.Write([]byte{0}); err == nil {
			return nil, nil
		}
	}
	return keeper.Wait()
}

// Keep is the keeper's end: the steps of a run, with the handshake between them.
// It catches no signal. One that ends it while it waits ends its presence too, and later it is like any other crash.
func Keep(ctx context.Context, call *guard.Call) guard.Outcome {
	waiting, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	confirmed := make(chan bool, 1)
	go func() {
		n, _ := os.Stdin.Read(make([]byte, 1))
		confirmed <- n == 1
		abandon(keys.ErrCancelled)
	}()
	slot, outcome := call.Acquire(waiting)
	if slot == nil {
		return call.Finish(nil, outcome)
	}
	cutTether, err := detach(slot)
	if err != nil {
		return call.Finish(slot, guard.NotStarted(err))
	}
	defer cutTether()
	_, _ = proc.Stream(0).Write([]byte{0})
	if !<-confirmed {
		return call.Finish(slot, guard.Outcome{})
	}
	outcome = call.Hold(ctx, slot)
	cutTether()
	return call.Finish(slot, outcome)
}

// tetherScript ends the script if the keeper dies, since nobody would renew its lease.
const tetherScript = `read -r line || kill -s TERM "$1"`

// detach leaves the caller's session, directory and streams, so that no pipeline or unmount waits for the keeper.
func detach(slot *keys.Slot) (cutTether func(), err error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	if _, err := unix.Setsid(); err != nil {
		return nil, err
	}
	_ = os.Chdir("/")
	cutTether = func() {}
	if slot.IsLeased() {
		if cutTether, err = startTether(slot.Holder().Command.PID); err != nil {
			return nil, err
		}
	}
	return cutTether, errors.Join(unix.Dup2(int(null.Fd()), 1), unix.Dup2(int(null.Fd()), 2))
}

func startTether(script int) (cut func(), err error) {
	tether := exec.Command("/bin/sh", "-c", tetherScript, "guard-tether", strconv.Itoa(script))
	// In a group of its own, it outlives a kill of the keeper's group.
	tether.Env, tether.SysProcAttr = []string{}, &syscall.SysProcAttr{Setpgid: true}
	line, err := tether.StdinPipe()
	if err == nil {
		err = tether.Start()
	}
	return sync.OnceFunc(func() { _, _ = io.WriteString(line, "\n") }), err
}

package section

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"

	"guard/internal/guard"
	"guard/internal/pid"
	"guard/internal/proc"
)

// scriptVariable makes guard acquire the keeper. Its value is the pid and the start time of the script.
const scriptVariable = "GUARD_KEEPER_OF"

// Script is the process for which this one is the keeper, if it is one.
func Script() (script pid.Identity, isKeeper bool) { return takeScript() }

// takeScript removes the variable, or a guard that the keeper's alert calls would take itself for the keeper.
var takeScript = sync.OnceValues(func() (script pid.Identity, isKeeper bool) {
	value := os.Getenv(scriptVariable)
	if value == "" {
		return script, false
	}
	_ = os.Unsetenv(scriptVariable)
	// Looking the pid up would not do: the script may have ended by now, and nobody could then tell that it has.
	script.Realm = pid.Self().Realm
	_, err := fmt.Sscan(value, &script.PID, &script.Start)
	return script, err == nil
})

// Start is acquire's end. The key is for a process or, if that is zero, for the calling shell.
// The status is zero once the key is held, and otherwise the keeper's.
func Start(ctx context.Context, holder int, signals *proc.Signals) (summary guard.Summary, status int, err error) {
	if holder == 0 {
		if holder, err = callingShell(); err != nil {
			return summary, 0, err
		}
	}
	script := pid.Of(holder)
	if script.Liveness() != pid.Alive {
		return summary, 0, fmt.Errorf("there is no process %d to hold the key, or it cannot be seen from here", holder)
	}
	keeper, socket, err := startKeeper(script)
	if err != nil {
		return summary, 0, fmt.Errorf("cannot start the process that holds the key: %w", err)
	}
	defer socket.Close()
	waiting, stopListening := signals.Interruptible(ctx)
	var told guard.Summary
	admitted := make(chan bool, 1)
	go func() {
		admitted <- json.NewDecoder(socket).Decode(&told) == nil && told.Row.Outcome == guard.Held.Outcome
		stopListening()
	}()
	<-waiting.Done()
	interrupted, wasInterrupted := errors.AsType[proc.Interrupted](context.Cause(waiting))
	if !wasInterrupted && <-admitted && send(socket) {
		return told, 0, nil
	}
	// The script may ask again at once, so the keeper must have left the line first.
	_ = unix.Shutdown(int(socket.Fd()), unix.SHUT_WR)
	ended, err := keeper.Wait()
	switch {
	case wasInterrupted:
		return summary, 0, interrupted
	case err != nil:
		return summary, 0, err
	}
	if status, ok := ended.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return summary, 0, proc.Interrupted{Signal: status.Signal()}
	}
	return told, ended.ExitCode(), nil
}

func startKeeper(script pid.Identity) (keeper *os.Process, socket *os.File, err error) {
	self, err := proc.Self()
	if err != nil {
		return nil, nil, err
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, err
	}
	// The keeper must hold none of the script's pipes or locks, nor this end of the socket.
	proc.SealDescriptors()
	near, far := os.NewFile(uintptr(pair[0]), "keeper"), os.NewFile(uintptr(pair[1]), "acquire")
	defer far.Close()
	env := append([]string{fmt.Sprintf("%s=%d %d", scriptVariable, script.PID, script.Start)}, os.Environ()...)
	keeper, err = os.StartProcess(self, os.Args, &os.ProcAttr{Env: env, Files: []*os.File{far, os.Stdout, os.Stderr}})
	return keeper, near, err
}

// Tell sends acquire the summary of its call, if this process is a keeper. It reports whether that was done.
func Tell(summary guard.Summary) bool {
	_, isKeeper := Script()
	return isKeeper && json.NewEncoder(os.Stdin).Encode(summary) == nil
}

func send(socket *os.File) bool {
	_, err := socket.Write([]byte{0})
	return err == nil
}

func receive(socket *os.File) bool {
	n, _ := socket.Read(make([]byte, 1))
	return n == 1
}

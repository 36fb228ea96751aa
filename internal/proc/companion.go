package proc

import (
	"syscall"

	"golang.org/x/sys/unix"

	"guard/internal/pid"
)

// companion is a small shell beside the child, which ends when guard's end of its socket closes.
type companion struct {
	identity pid.Identity
	socket   int
}

type companionSetup struct {
	name, script string
	args         []string
	ownGroup     bool
	// sealed closes the descriptors that guard inherited.
	sealed bool
	// streams are the first of stdin, stdout and stderr. The rest are the socket.
	streams []uintptr
}

// startCompanion fails only for a shortage. It returns nil if there is no usable shell, and guard then does without.
func (c *Child) startCompanion(setup companionSetup) (*companion, error) {
	started, err := forkCompanion(setup)
	if IsShortage(err) {
		return nil, err
	}
	if started != nil {
		c.family.unrelated[started.identity.PID] = started.identity.Start
	}
	return started, nil
}

func forkCompanion(setup companionSetup) (*companion, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(pair[1])
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	far := uintptr(pair[1])
	files := []uintptr{far, far, far}
	copy(files, setup.streams)
	if setup.sealed {
		const closed = ^uintptr(0)
		for _, fd := range InheritedDescriptors() {
			for len(files) <= fd {
				files = append(files, closed)
			}
		}
	}
	started, err := syscall.ForkExec(shell, append([]string{"sh", "-c", setup.script, setup.name}, setup.args...),
		&syscall.ProcAttr{Files: files, Sys: &syscall.SysProcAttr{Setpgid: setup.ownGroup}})
	if err != nil {
		_ = unix.Close(pair[0])
		return nil, err
	}
	return &companion{identity: pid.Of(started), socket: pair[0]}, nil
}

// signal reports whether the companion was still there. One that died may have been reaped with the orphans.
func (c *companion) signal(sig syscall.Signal) bool {
	if c.identity.Liveness() == pid.Dead {
		return false
	}
	lives := reapEnded(c.identity.PID)
	return lives && syscall.Kill(c.identity.PID, sig) == nil
}

func (c *companion) dismiss() {
	// The line tells it that this is an orderly end.
	_, _ = unix.Write(c.socket, []byte("\n"))
	options := syscall.WNOHANG
	if c.signal(syscall.SIGKILL) {
		options = 0
	}
	_ = unix.Close(c.socket)
	_, _ = syscall.Wait4(c.identity.PID, nil, options, nil)
}

// dismissCompanions leaves the standbys to their relays.
func (c *Child) dismissCompanions() {
	if c.witness != nil {
		c.witness.dismiss()
	}
	if c.tether != nil {
		c.tether.dismiss()
	}
}

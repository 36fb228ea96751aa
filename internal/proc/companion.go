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

// startCompanion returns nil if there is no shell. Guard then does without.
func (c *Child) startCompanion(setup companionSetup) *companion {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil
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
		return nil
	}
	identity := pid.Of(started)
	c.family.exclude(started, identity.Start)
	return &companion{identity: identity, socket: pair[0]}
}

// signal checks first, since a companion that died may have been reaped with the orphans.
func (c *companion) signal(sig syscall.Signal) {
	if c.identity.Liveness() == pid.Alive {
		_ = syscall.Kill(c.identity.PID, sig)
	}
}

func (c *companion) dismiss() {
	// The line tells it that this is an orderly end.
	_, _ = unix.Write(c.socket, []byte("\n"))
	c.signal(syscall.SIGKILL)
	_ = unix.Close(c.socket)
	_, _ = syscall.Wait4(c.identity.PID, nil, 0, nil)
}

// dismissCompanions returns the reason why some of the collected output was lost, if any was.
func (c *Child) dismissCompanions(status int) error {
	if c.witness != nil {
		c.witness.dismiss()
	}
	if c.tether != nil {
		c.tether.dismiss()
	}
	switch {
	case c.relay == nil:
		return nil
	case status == 0:
		return c.relay.close(lingerAfterSuccess)
	}
	return c.relay.close(lingerAfterFailure)
}

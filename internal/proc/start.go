package proc

import (
	"errors"
	"os"
	"syscall"

	"guard/internal/pid"
)

// Setup is how to start a child.
type Setup struct {
	Env []string
	// Streams replace stdin, stdout and stderr, where they are not nil.
	Streams [3]*os.File
	// Collect, if set, gets both stdout and stderr, in order.
	Collect *os.File
	// Inherit are passed on beside the descriptors that guard itself was given.
	Inherit []*os.File
	// Stoppable keeps track of descendants, so that a timeout or a Stop can end them all.
	Stoppable bool
	// Tether, if set, makes the child die with guard. It is a mark that only the child's environment holds.
	Tether  string
	Signals *Signals
}

// Child is a started process.
type Child struct {
	// Identity is read before the child can be reaped, so it is never another process's.
	Identity pid.Identity
	setup    Setup
	// ownGroup is false on a terminal, where typing and job control need the child in guard's group.
	ownGroup bool
	witness  *witness
	tether   *companion
	relay    *relay
	family   family
	// early counts the signals, yet to be read, that guard had got by the end of the fork.
	early   int
	settled bool
	reaped  bool
}

// Interrupted is the error of a Start that a signal forestalled.
type Interrupted struct{ Signal syscall.Signal }

func (e Interrupted) Error() string { return "interrupted: " + e.Signal.String() }

// Start starts a program. Its error is a *StartError or Interrupted.
func Start(program Program, setup Setup) (*Child, error) {
	c := &Child{setup: setup, ownGroup: !hasTerminal()}
	if setup.Stoppable {
		adoptOrphans()
		c.family.excludeExisting()
	}
	if setup.Collect != nil {
		if err := c.startRelay(setup.Collect); err != nil {
			return nil, startError(program.Path, err)
		}
	}
	if setup.Tether != "" {
		c.startTether()
	}
	if !c.ownGroup {
		c.startWitness()
	}
	if sig := setup.Signals.Pending(); sig != 0 {
		_ = c.dismissCompanions(0)
		return nil, Interrupted{sig}
	}
	childPID, err := c.fork(program)
	if err != nil {
		_ = c.dismissCompanions(0)
		return nil, startError(program.Path, err)
	}
	if !c.ownGroup {
		c.early = setup.Signals.arrived()
	}
	c.Identity = pid.Of(childPID)
	if c.tether != nil {
		c.tellTether()
	}
	return c, nil
}

func (c *Child) fork(program Program) (childPID int, err error) {
	var copies descriptors
	defer copies.close()
	attr := &syscall.ProcAttr{Env: c.setup.Env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: c.ownGroup}}
	if c.setup.Tether != "" {
		dieWithParent(attr.Sys)
	}
	for _, file := range c.setup.Inherit {
		if err := copies.inherit(file); err != nil {
			return 0, err
		}
	}
	for i, file := range c.setup.Streams {
		if file != nil {
			if attr.Files[i], err = copies.redirect(file.Fd()); err != nil {
				return 0, err
			}
		}
	}
	childPID, err = syscall.ForkExec(program.Path, program.Args, attr)
	if errors.Is(err, syscall.ENOEXEC) {
		// A script with no #! line.
		return syscall.ForkExec(shell, append([]string{shell, program.Path}, program.Args[1:]...), attr)
	}
	return childPID, err
}

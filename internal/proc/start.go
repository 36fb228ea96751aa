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
	// Relays take the place of the streams that they choose.
	Relays []Relay
	// Inherit are passed on beside the descriptors that guard itself was given.
	Inherit []*os.File
	// Stoppable adopts the child's orphans from the start, so that a stop finds them all. Without it,
	// a stop finds an earlier orphan only by the child's group or by Limits.Mark.
	Stoppable bool
	// Exempt, if set, picks descendants that are never stopped, with all below them.
	Exempt func(pid.Process) bool
	// Tether, if set, makes the child die with guard. It is the word of letters and digits that Env
	// gives the child in pid.MarkVariable.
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
	relays   []*relay
	// outputAbandoned is closed when the relays are to stop waiting for their readers.
	outputAbandoned chan struct{}
	// tracking is set once guard adopts orphans: from the start if the child is Stoppable, else from its stop.
	tracking bool
	family   family
	// early counts the signals, yet to be read, that guard had got by the end of the fork.
	early  int
	reaped bool
}

// Start starts a program. Its error is a *StartError or Interrupted.
func Start(program Program, setup Setup) (*Child, error) {
	c := &Child{setup: setup, ownGroup: !hasTerminal(), outputAbandoned: make(chan struct{})}
	c.family = family{unrelated: map[int]uint64{}, exempt: setup.Exempt}
	if err := c.start(program); err != nil {
		c.dismissCompanions()
		_ = c.closeRelays(0)
		return nil, err
	}
	return c, nil
}

func (c *Child) start(program Program) error {
	reserveThreadsFor(c.setup)
	if c.setup.Stoppable {
		c.trackDescendants()
	}
	if err := c.startCompanions(); err != nil {
		return startError(program.Path, err)
	}
	if sig := c.setup.Signals.Pending(); sig != 0 {
		return Interrupted{sig}
	}
	if c.ownGroup {
		// A stop between the fork and the note of the group would miss the child.
		defer pid.DeferStop()()
	}
	childPID, err := c.fork(program)
	if err != nil {
		return startError(program.Path, err)
	}
	if c.ownGroup {
		stops.childGroup.Store(int64(childPID))
	} else {
		c.early = c.setup.Signals.arrived()
	}
	c.Identity = pid.Of(childPID)
	if c.tether != nil {
		c.tellTether()
	}
	return nil
}

func (c *Child) startCompanions() error {
	for _, wanted := range c.setup.Relays {
		if err := c.startRelay(wanted); err != nil {
			return err
		}
	}
	if !c.ownGroup {
		c.startWitness()
	}
	if c.setup.Tether == "" {
		return nil
	}
	return c.startTether()
}

func (c *Child) fork(program Program) (childPID int, err error) {
	var copies descriptors
	defer copies.close()
	attr := &syscall.ProcAttr{Dir: program.Dir, Env: c.setup.Env, Files: []uintptr{0, 1, 2}, Sys: &syscall.SysProcAttr{Setpgid: c.ownGroup}}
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

package proc

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"guard/internal/pid"
)

// Descendants are looked for again after this long, doubling, while they are being stopped.
const (
	firstRescan = 2 * time.Millisecond
	lastRescan  = 100 * time.Millisecond
)

// Limits are the reasons to stop a child, with all its descendants.
type Limits struct {
	// Timeout is not applied if it is zero.
	Timeout time.Duration
	// Signal is sent first. Zero means TERM.
	Signal syscall.Signal
	// KillAfter is the time between that and KILL. With math.MaxInt64, only a lost lease brings KILL.
	KillAfter time.Duration
	// Mark, if set, is the word in pid.MarkVariable by which a stop tells the run's orphans from others.
	Mark string
	// Lost stops the child, and delivers the time by which it must be dead.
	Lost <-chan time.Time
}

// firstSignals begin a stop. CONT lets a stopped process act on the other.
func (l Limits) firstSignals() []syscall.Signal {
	return []syscall.Signal{cmp.Or(l.Signal, syscall.SIGTERM), syscall.SIGCONT}
}

// Exit is how a child ended.
type Exit struct {
	// Status is the child's exit status, or 128 plus Signal.
	Status int
	// Signal is the one that killed it, if any.
	Signal syscall.Signal
	// Interrupt is a signal by which someone asked for the end, whatever the child made of it.
	Interrupt syscall.Signal
	// TimedOut, Cancelled and Lost say which limits were met.
	TimedOut, Cancelled, Lost bool
	// At is when it ended, before any wait for its output.
	At time.Time
	// OutputErr is why some of the output did not reach a relay's To.
	OutputErr error
}

// Wait forwards signals until the child ends and, if it had to be stopped, until its descendants have too.
// The end of the context stops it as a timeout would.
func (c *Child) Wait(ctx context.Context, limits Limits) Exit {
	var timeout <-chan time.Time
	if limits.Timeout > 0 {
		timeout = time.After(limits.Timeout)
	}
	c.family.mark = limits.Mark
	exit := c.supervise(ctx, limits, timeout)
	exit.At = time.Now()
	c.dismissCompanions()
	return c.finishOutput(ctx, timeout, exit)
}

func (c *Child) supervise(ctx context.Context, limits Limits, timeout <-chan time.Time) (exit Exit) {
	// Reaping in this goroutine, and not in one that blocks, keeps the child's pid from being freed while it is signalled.
	childEvents := make(chan os.Signal, 1)
	childEvents <- syscall.SIGCHLD
	signal.Notify(childEvents, syscall.SIGCHLD)
	defer func() { go signal.Stop(childEvents) }()

	cancelled := ctx.Done()
	var rescan <-chan time.Time
	var killAt time.Time
	stop := func(grace time.Duration) {
		if at := time.Now().Add(grace); killAt.IsZero() {
			killAt = at
			if !c.tracking {
				c.trackDescendants()
			}
			c.signalFamily(limits.firstSignals()...)
		} else if at.Before(killAt) {
			killAt = at
		}
	}
	for pause := firstRescan; ; {
		select {
		case <-childEvents:
			status, ended := c.reap()
			if !ended {
				continue
			}
			exit.Status = status.ExitStatus()
			if status.Signaled() {
				exit.Signal, exit.Status = status.Signal(), 128+int(status.Signal())
			}
			if exit.Interrupt == 0 {
				exit.Interrupt = c.awaitOwnCopy()
			}
		case received := <-c.setup.Signals.Received():
			sig, _ := received.(syscall.Signal)
			if IsInterrupt(sig) {
				exit.Interrupt = sig
			}
			c.forward(sig)
		case <-timeout:
			exit.TimedOut = true
			stop(limits.KillAfter)
		case <-cancelled:
			exit.Cancelled, cancelled = true, nil
			c.family.seeksMark = true
			stop(limits.KillAfter)
		case deadline := <-limits.Lost:
			exit.Lost = true
			stop(min(limits.KillAfter, time.Until(deadline)))
		case <-rescan:
		}
		if c.reaped && (killAt.IsZero() || c.familyGone()) {
			return exit
		}
		if killAt.IsZero() {
			continue
		}
		pause = min(2*pause, lastRescan)
		if left := time.Until(killAt); left > 0 {
			rescan = time.After(min(pause, left))
		} else {
			c.killOrphans()
			c.signalFamily(syscall.SIGKILL)
			rescan = time.After(pause)
		}
	}
}

// anyChild stands for all children where wait4 takes a pid.
const anyChild = -1

// reap collects the child, once, if it has ended. Until then it collects the orphans that guard has adopted.
func (c *Child) reap() (status syscall.WaitStatus, ended bool) {
	if c.reaped {
		return 0, false
	}
	target := c.Identity.PID
	if c.tracking || os.Getpid() == 1 {
		target = anyChild
	}
	if c.ownGroup {
		// No stop may be passed to the group between the reaping and the note of it.
		defer pid.DeferStop()()
	}
	for !c.reaped {
		reaped, err := syscall.Wait4(target, &status, syscall.WNOHANG, nil)
		switch {
		case err != nil:
			// The status is lost, which must not pass for success.
			c.reaped, status = true, syscall.WaitStatus(syscall.SIGKILL)
		case reaped == 0:
			return 0, false
		default:
			c.reaped = reaped == c.Identity.PID
		}
	}
	stops.childGroup.Store(0)
	return status, true
}

// reapEnded collects those of the children, chosen as by wait4, that have ended, and reports whether any is left.
func reapEnded(target int) (someLive bool) {
	for {
		if reaped, err := syscall.Wait4(target, nil, syscall.WNOHANG, nil); reaped <= 0 {
			return err == nil
		}
	}
}

// forward passes a signal on, unless the child has had its own copy.
func (c *Child) forward(sig syscall.Signal) {
	if c.reaped {
		// Guard is waiting for descendants that it has asked to end.
		c.signalFamily(sig)
		return
	}
	target := c.Identity.PID
	group, _ := syscall.Getpgid(target)
	switch {
	case !c.ownGroup && c.hasOwnCopy(sig) && group == syscall.Getpgrp():
		return
	case group == target && IsInterrupt(sig):
		// A shell that dies of the signal would leave its pipeline running with no slot.
		target = -target
	case IsInterrupt(sig):
		// The same on a terminal, where the group is not the child's alone.
		defer signalEach(c.groupmates(), sig)
	}
	_ = syscall.Kill(target, sig)
}

package proc

import (
	"cmp"
	"context"
	"errors"
	"os"
	"syscall"
	"time"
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
	exit := c.supervise(ctx, limits, timeout)
	exit.At = time.Now()
	c.dismissCompanions()
	return c.finishOutput(ctx, timeout, exit)
}

func (c *Child) supervise(ctx context.Context, limits Limits, timeout <-chan time.Time) (exit Exit) {
	ended := make(chan syscall.WaitStatus, 1)
	go func() { ended <- c.reap() }()

	cancelled := ctx.Done()
	var rescan <-chan time.Time
	var killAt time.Time
	stop := func(grace time.Duration) {
		if at := time.Now().Add(grace); killAt.IsZero() {
			killAt = at
			c.signalFamily(limits.firstSignals()...)
		} else if at.Before(killAt) {
			killAt = at
		}
	}
	for pause := firstRescan; ; {
		select {
		case status := <-ended:
			c.reaped, exit.Status = true, status.ExitStatus()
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

// reap waits for the child. Having adopted orphans, guard must collect those too.
func (c *Child) reap() syscall.WaitStatus {
	target := c.Identity.PID
	if c.setup.Stoppable || os.Getpid() == 1 {
		target = -1
	}
	for {
		var status syscall.WaitStatus
		reaped, err := syscall.Wait4(target, &status, 0, nil)
		if reaped == c.Identity.PID {
			return status
		}
		if err != nil && !errors.Is(err, syscall.EINTR) {
			// The status is lost, which must not pass for success.
			return syscall.WaitStatus(syscall.SIGKILL)
		}
	}
}

// forward passes a signal on, unless the child has had its own copy.
func (c *Child) forward(sig syscall.Signal) {
	if c.reaped {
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

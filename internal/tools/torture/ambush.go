//go:build linux

package main

import (
	"context"
	"strconv"
	"syscall"
	"time"

	"guard/internal/tools/torture/checker"
)

// ambush is a fault that is timed from the launch of a call. A random victim is nearly always asleep,
// so ambushes aim at the moments when guard works: just as it begins, and just as its command ends.
type ambush struct {
	after time.Duration
	// shortage is nil for a kill, and otherwise lasts for span.
	shortage *shortage
	span     time.Duration
}

// drawAmbush returns nil for most calls.
func (r *round) drawAmbush(d dice, p plan) *ambush {
	startUp := r.startUp()
	a := &ambush{after: time.Duration((0.4 + d.Float64()) * float64(startUp))}
	if p.command != nil && d.percent(30) {
		a.after += p.command.life + startUp
	}
	switch roll := d.IntN(100); {
	case roll < 16:
		return a
	// Other calls may hand their limits on to a job or a background worker, for which the shortage would never pass.
	case roll < 24 && p.Verb == checker.Run:
		a.shortage, a.span = oneOf(d, noProcesses(), fewDescriptors(d, 0)), d.between(5*ms, 200*ms)
		if a.shortage.canBeImposed() {
			return a
		}
	}
	return nil
}

// arm lays a call's ambush. Once the call has ended, the function that it returns counts the fault, if it hit.
func (r *round) arm(p *plan, guard process) (disarm func()) {
	if p.ambush == nil {
		return func() {}
	}
	alive, ended := context.WithCancel(context.Background())
	sprung := make(chan bool)
	go func() { sprung <- p.ambush.spring(alive, guard) }()
	return func() {
		ended()
		switch victim := "call " + strconv.Itoa(p.ID); {
		case !<-sprung:
		case p.ambush.shortage != nil:
			p.Starved = true
			r.hit("guard short of "+p.ambush.shortage.of, victim)
		case p.Status == checker.Killed:
			r.hit("guard killed as it began or ended", victim)
		}
	}
}

// spring reports whether it reached the guard.
func (a *ambush) spring(alive context.Context, guard process) bool {
	if !sleep(alive, a.after) {
		return false
	}
	if a.shortage == nil {
		return guard.signal(syscall.SIGKILL)
	}
	if !a.shortage.impose(guard) {
		return false
	}
	sleep(alive, a.span)
	a.shortage.lift(guard)
	return true
}

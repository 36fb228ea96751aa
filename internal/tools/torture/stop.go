//go:build linux

package main

import (
	"context"
	"slices"
	"sync"
	"syscall"
	"time"
)

const meanStopGap = 120 * ms

// waiterRole is a guard that was given --wait, and has no command yet. Only stops tell it from other guards.
const waiterRole role = "waiter"

// stopAndContinue stops the storm's guards for a while. All are running again when it returns.
func (r *round) stopAndContinue(storm context.Context) {
	d := r.dice("stops")
	var stops sync.WaitGroup
	defer stops.Wait()
	for sleep(storm, d.between(0, 2*meanStopGap)) {
		wanted := oneOf(d, guardRole, guardRole, guardRole, waiterRole, waiterRole, runnerRole, workerRole)
		span := d.between(5*ms, oneOf(d, 100*ms, 100*ms, 400*ms))
		victim, found := pick(d.Int(), r.stoppable(wanted, span))
		if !found || !victim.signal(syscall.SIGSTOP) {
			continue
		}
		r.hit(string(wanted)+" stopped and continued", victim.line)
		stops.Go(func() {
			sleep(storm, span)
			victim.signal(syscall.SIGCONT)
		})
	}
}

func (r *round) stoppable(wanted role, span time.Duration) []actor {
	actors := r.actors()
	var found []actor
	for _, a := range actors {
		args := a.args()
		hasChild := slices.ContainsFunc(actors, func(other actor) bool { return other.parent == a.pid })
		if a.role == guardRole && slices.Contains(args, "run") && slices.Contains(args, "--wait") && !hasChild {
			a.role = waiterRole
		}
		// Between fork and exec a child looks like its parent, and stopping it would stop the parent too.
		isFork := slices.Equal(args, process{pid: a.parent}.args())
		// On Redis a holder that is stopped past its lease may overlap, and an outage may have used up most of the
		// lease already. But no lease is older than its process, so a young one is safe. A worker holds no slot.
		risksLease := r.onRedis() && a.role != workerRole && a.age()+span > r.lease/2
		if a.role == wanted && !isFork && !risksLease {
			found = append(found, a)
		}
	}
	return found
}

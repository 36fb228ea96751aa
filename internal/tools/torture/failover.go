//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"guard/internal/testkit/redistest"
	"guard/internal/tools/torture/checker"
)

const (
	// failoverLease is about three times what a failover takes here, as the manual advises.
	failoverLease = 6 * time.Second
	// promotionTime is how long Cluster tries a planned failover before it gives up.
	promotionTime = 5 * time.Second
	// jobsBetweenFailovers must be acknowledged after one failover, so that callers are racing when the next comes.
	jobsBetweenFailovers = 5
)

// failOver deals the round's failovers, in shuffled order, and then ends the storm. The servers are calm when it returns.
func (r *round) failOver(storm context.Context) {
	defer r.endStorm()
	d := r.dice("failovers")
	for _, number := range d.Perm(2 * r.wanted) {
		// A failover of the shard with the jobs has the most to lose.
		s := oneOf(d, r.topology.shards[0], oneOf(d, r.topology.shards...))
		if !r.awaitCallers(storm) {
			return
		}
		err := r.replaceMaster(d, s, number < r.wanted)
		r.fail(cmp.Or(err, r.topology.awaitAllCalm()))
	}
}

func (r *round) awaitCallers(storm context.Context) bool {
	acknowledged := func() (count int) {
		r.locked(func() { count = len(r.acknowledged) })
		return count
	}
	enough := acknowledged() + jobsBetweenFailovers
	if !eventually(func() bool { return acknowledged() >= enough || storm.Err() != nil }) {
		r.fail(fmt.Errorf("the servers are calm, but guard takes no jobs: %s", r.lastComplaint()))
	}
	return storm.Err() == nil
}

func (r *round) lastComplaint() (stderr string) {
	r.locked(func() {
		for _, call := range r.evidence.Calls {
			if call.Status == statusGuardFailed {
				stderr = call.Stderr
			}
		}
	})
	return stderr
}

func (r *round) replaceMaster(d dice, s shard, planned bool) error {
	master, replicas, err := r.topology.awaitCalm(s)
	if err != nil {
		return err
	}
	var lagging []*redistest.Server
	if d.percent(40) {
		lagging = replicas[:1+d.IntN(len(replicas))]
		if holdBack(lagging, master, s.ballast) {
			r.hit("replica lagged into a failover of "+r.store, lagging[0].Address())
		}
		time.Sleep(d.between(100*ms, 300*ms))
	}
	// The replicas catch up only when the failover has begun.
	time.AfterFunc(100*ms, func() {
		for _, replica := range lagging {
			replica.Thaw()
		}
	})
	replaced := func() bool { return slices.ContainsFunc(replicas, isMaster) }
	switch frozen, absence := d.percent(25), d.between(0, 500*ms); {
	case planned:
		r.hit("planned failover of "+r.store, master.Address())
		return r.topology.switchOver(replicas[0], replaced)
	case frozen:
		// A master that wakes takes writes until it hears that it was replaced.
		master.Freeze()
		defer master.Thaw()
		r.hit("unplanned failover of "+r.store+", with the master frozen", master.Address())
		return awaitReplacement(replaced, absence)
	default:
		master.Kill()
		r.hit("unplanned failover of "+r.store+", with the master killed", master.Address())
		return errors.Join(awaitReplacement(replaced, absence), master.Restart())
	}
}

// switchOver asks again if a request was refused, or came to nothing.
func (t *topology) switchOver(replica *redistest.Server, replaced func() bool) error {
	var asked time.Time
	return awaitReplacement(func() bool {
		done := replaced()
		if !done && time.Since(asked) > promotionTime {
			t.promote(replica)
			asked = time.Now()
		}
		return done
	}, 0)
}

// awaitReplacement returns some time after a replica has taken over.
func awaitReplacement(replaced func() bool, after time.Duration) error {
	if !eventually(replaced) {
		return errors.New("no replica took over")
	}
	time.Sleep(after)
	return nil
}

// holdBack freezes replicas, and fills the kernel's buffers on the way to them. What the master takes from then on
// waits in its own memory, and dies with it. A replica that was only frozen would still get every write.
func holdBack(replicas []*redistest.Server, master *redistest.Server, key string) (lagging bool) {
	const mostMegabytes = 64
	for _, replica := range replicas {
		replica.Freeze()
	}
	megabyte, backedUp := strings.Repeat("x", 1<<20), regexp.MustCompile(` omem=\d{7}`)
	for range mostMegabytes {
		if len(backedUp.FindAllString(say(master, "CLIENT", "LIST", "TYPE", "replica"), -1)) >= len(replicas) {
			say(master, "DEL", key)
			return true
		}
		say(master, "SET", key, megabyte)
	}
	return false
}

// owedJobs are all that were acknowledged. No process is killed beside the failovers, so each of them must run.
func owedJobs(evidence checker.Evidence) (owed []checker.Postponed) {
	for _, call := range evidence.Calls {
		if call.Job != "" {
			owed = append(owed, checker.Postponed{Job: rowOf(evidence.Jobs, call.Job), Despite: "failovers"})
		}
	}
	return owed
}

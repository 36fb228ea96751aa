//go:build linux

package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"guard/internal/tools/torture/checker"
)

const (
	meanCallGap = 8 * ms
	maxInFlight = 60
	// recentJobs are those worth cancelling, as older ones have ended.
	recentJobs = 8
)

// makeCalls launches calls until the storm ends. Some are still under way when it returns.
func (r *round) makeCalls(storm context.Context, callers *sync.WaitGroup) {
	d := r.dice("calls")
	room := make(chan struct{}, maxInFlight)
	for sleep(storm, d.between(0, 2*meanCallGap)) {
		// Bursts on one key make the closest races.
		k := oneOf(d, r.keys...)
		for range oneOf(d, 1, 1, 1, 1, 1, 1, 1, 3) {
			p := r.draw(d, k)
			select {
			case room <- struct{}{}:
			case <-storm.Done():
				return
			}
			callers.Go(func() {
				r.call(context.Background(), p)
				<-room
			})
		}
	}
}

func (r *round) draw(d dice, k key) plan {
	var p plan
	switch roll := d.IntN(100); {
	case roll < 45:
		p = r.drawRun(d, k, checker.Run, "run")
	case roll < 70:
		p = r.drawRun(d, k, checker.Run, "run", "--wait", spell(d.between(10*ms, 400*ms)))
	case roll < 74:
		p = r.drawRun(d, k, checker.Run, "run", "--wait", "forever")
	case roll < 77:
		p = r.drawRun(d, k, checker.Defer, "run", "--defer")
	case roll < 89:
		p = r.drawJob(d, k)
	default:
		p = r.drawChore(d, k)
	}
	// A random victim is nearly always asleep. These kills aim at the moments when guard writes.
	if d.percent(16) {
		var startUp time.Duration
		r.locked(func() { startUp = r.refusalTime })
		p.killAfter = time.Duration((0.4 + d.Float64()) * float64(startUp))
		if p.command != nil && d.percent(30) {
			p.killAfter += p.command.life + startUp
		}
	}
	return p
}

func (r *round) drawRun(d dice, k key, verb checker.Verb, args ...string) plan {
	c := &command{
		life:   oneOf(d, 0, 5*ms, 15*ms, 25*ms, 40*ms, 80*ms),
		status: oneOf(d, 0, 0, 1),
		habit:  oneOf(d, plain, plain, plain, plain, closing, closing, closing, daemonic, stubborn, parental),
	}
	if k.lengthy && d.percent(20) {
		if c.life = 500 * ms; r.onRedis() {
			c.life = r.lease * 5 / 4
		}
	}
	// The child of one attempt would be taken for a survivor of the next one's timeout.
	if c.habit == parental && slices.Contains(k.extra, "--retry") {
		c.habit = plain
	}
	args = slices.Concat(args, k.flags(), k.extra)
	if d.percent(5) {
		args = append(args, "--on-success", "true", "--on-failure", "true")
	}
	return plan{Call: checker.Call{Verb: verb, Key: k.Name, Args: args}, command: c}
}

func (r *round) drawJob(d dice, k key) plan {
	verb, delay := checker.Schedule, oneOf(d, 0, 0, 20*ms, 100*ms, 300*ms)
	var flags []string
	switch roll := d.IntN(100); {
	case roll < 20:
		verb, flags = checker.Replace, []string{"--replace"}
	case roll < 30:
		flags = []string{"--expire", "100ms"}
	case roll < 40:
		flags = []string{"--wait", "100ms"}
	case roll < 45:
		verb, delay, k = checker.Park, 24*time.Hour, key{Key: checker.Key{Name: parkedKey}}
	}
	p := r.drawRun(d, k, verb, append([]string{"schedule", "--in", spell(delay)}, flags...)...)
	p.Delay = delay
	return p
}

func (r *round) drawChore(d dice, k key) plan {
	chore := func(verb checker.Verb, args ...string) plan {
		return plan{Call: checker.Call{Verb: verb, Key: k.Name, Args: args}}
	}
	switch roll, jobRoll := d.IntN(100), d.Int(); {
	case roll < 35:
		var job string
		r.locked(func() { job, _ = pick(jobRoll, r.acknowledged[max(0, len(r.acknowledged)-recentJobs):]) })
		if job != "" {
			p := chore(checker.Cancel, "cancel", job)
			p.Job = job
			return p
		}
	case roll < 55:
		return chore(checker.Reset, "reset", k.Name)
	// A prune would explain any job's disappearance, so in odd rounds it may drop none.
	case roll < 70 && r.number%2 == 0:
		return chore(checker.Prune, "prune")
	case roll < 60:
		return chore(checker.Other, "prune", "--idle", "1d")
	case roll < 75:
		return chore(checker.Other, "pause", k.Name, "--for", "50ms")
	case roll < 77:
		return chore(checker.Other, "metrics")
	case roll < 85:
		return chore(checker.Other, "history", k.Name)
	}
	return chore(checker.Other, "status", k.Name)
}

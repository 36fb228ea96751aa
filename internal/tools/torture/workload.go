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
	var kinds []callKind
	for _, kind := range r.callKinds() {
		kinds = append(kinds, slices.Repeat([]callKind{kind}, kind.weight)...)
	}
	room := make(chan struct{}, maxInFlight)
	for sleep(storm, d.between(0, 2*meanCallGap)) {
		// Bursts on one key make the closest races.
		k := oneOf(d, r.keys...)
		for range oneOf(d, 1, 1, 1, 1, 1, 1, 1, 3) {
			p := oneOf(d, kinds...).draw(d, k)
			p.ambush = r.drawAmbush(d, p)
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

// callKind is one sort of call. To add one, give it a row in callKinds, and a checker.Verb if the checks must tell it from the rest.
type callKind struct {
	// weight is its share of the calls, against that of the other kinds.
	weight int
	draw   func(d dice, k key) plan
}

func (r *round) callKinds() []callKind {
	run := func(verb checker.Verb, flags ...string) func(dice, key) plan {
		return func(d dice, k key) plan { return r.drawRun(d, k, verb, append([]string{"run"}, flags...)...) }
	}
	job := func(verb checker.Verb, flags ...string) func(dice, key) plan {
		return func(d dice, k key) plan {
			return r.drawJob(d, k, verb, oneOf(d, 0, 0, 20*ms, 100*ms, 300*ms), flags...)
		}
	}
	// onKey is a chore whose first argument is the key.
	onKey := func(verb checker.Verb, name string, flags ...string) func(dice, key) plan {
		return func(_ dice, k key) plan { return chore(verb, k, append([]string{name, k.Name}, flags...)...) }
	}
	return []callKind{
		{450, run(checker.Run)},
		{250, r.drawWaiter},
		{40, run(checker.Run, "--wait", "forever")},
		{30, run(checker.Defer, "--defer")},
		{66, job(checker.Schedule)},
		{24, job(checker.Replace, "--replace")},
		{12, job(checker.Schedule, "--expire", "100ms")},
		{12, job(checker.Schedule, "--wait", "100ms")},
		{6, r.drawParkedJob},
		{38, r.drawCancel},
		{22, onKey(checker.Reset, "reset")},
		{12, r.drawPrune},
		{11, onKey(checker.Other, "pause", "--for", "50ms")},
		{9, onKey(checker.Other, "history")},
		{16, onKey(checker.Other, "status")},
		{2, func(_ dice, k key) plan { return chore(checker.Other, k, "metrics") }},
	}
}

func (r *round) drawWaiter(d dice, k key) plan {
	return r.drawRun(d, k, checker.Run, "run", "--wait", spell(d.between(10*ms, 400*ms)))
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

func (r *round) drawJob(d dice, k key, verb checker.Verb, delay time.Duration, flags ...string) plan {
	p := r.drawRun(d, k, verb, append([]string{"schedule", "--in", spell(delay)}, flags...)...)
	p.Delay = delay
	return p
}

func (r *round) drawParkedJob(d dice, _ key) plan {
	return r.drawJob(d, key{Key: checker.Key{Name: parkedKey}}, checker.Park, 24*time.Hour)
}

// chore is a call with no command.
func chore(verb checker.Verb, k key, args ...string) plan {
	return plan{Call: checker.Call{Verb: verb, Key: k.Name, Args: args}}
}

// recentJob chooses among the jobs that were acknowledged last.
func (r *round) recentJob(d dice) (job string, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return pick(d.Int(), r.acknowledged[max(0, len(r.acknowledged)-recentJobs):])
}

func (r *round) drawCancel(d dice, k key) plan {
	job, found := r.recentJob(d)
	if !found {
		return chore(checker.Other, k, "status", k.Name)
	}
	p := chore(checker.Cancel, k, "cancel", job)
	p.Job = job
	return p
}

func (r *round) drawPrune(_ dice, k key) plan {
	// A prune would explain any job's disappearance, so in odd rounds it may drop none.
	if r.number%2 == 1 {
		return chore(checker.Other, k, "prune", "--idle", "1d")
	}
	return chore(checker.Prune, k, "prune")
}

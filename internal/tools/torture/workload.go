//go:build linux

package main

import (
	"context"
	"slices"
	"sync"

	"guard/internal/tools/torture/checker"
)

const (
	meanCallGap = 8 * ms
	// failoverCallGap leaves a dozen servers enough of the machine to see each other alive.
	failoverCallGap = 25 * ms
	// maxInFlight leaves Redis enough of a busy machine to answer.
	maxInFlight = 32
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
	gap := meanCallGap
	if failsOver(r.store) {
		gap = failoverCallGap
	}
	for sleep(storm, d.between(0, 2*gap)) {
		// Bursts on one key make the closest races.
		k := oneOf(d, r.keys...)
		for range oneOf(d, 1, 1, 1, 1, 1, 1, 1, 3) {
			p := oneOf(d, kinds...).draw(d, k)
			if !failsOver(r.store) {
				p.ambush = r.drawAmbush(d, p)
			}
			select {
			case room <- struct{}{}:
			case <-storm.Done():
				return
			}
			callers.Go(func() {
				if call := r.call(context.Background(), p); call.Job != "" && p.sequel != nil {
					p.sequel(call)
				}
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
	if failsOver(r.store) {
		// No call withdraws a job or clears a quota, so only a failover can be to blame for the loss of one.
		return []callKind{{30, run(checker.Run)}, {20, r.drawWaiter}, {5, r.drawSection}, {40, job(checker.Schedule)}, {5, onKey(checker.Other, "status")}}
	}
	return []callKind{
		{260, run(checker.Run)},
		{220, r.drawWaiter},
		{90, r.drawSection},
		{50, r.drawJoiner},
		{20, run(checker.Supersede, "--cancel-in-progress")},
		{40, run(checker.Run, "--wait", "forever")},
		{30, run(checker.Defer, "--defer")},
		{66, job(checker.Schedule)},
		{24, job(checker.Replace, "--replace")},
		{12, job(checker.Schedule, "--expire", "100ms")},
		{12, job(checker.Schedule, "--wait", "100ms")},
		{40, r.drawDependant},
		{20, r.drawReschedule},
		{35, r.drawContestedJob},
		{6, r.drawParkedJob},
		{38, r.drawCancel},
		{22, onKey(checker.Reset, "reset")},
		{12, r.drawPrune},
		{8, onKey(checker.CancelKey, "cancel")},
		{8, onKey(checker.CancelRuns, "cancel", "--running")},
		{11, func(_ dice, k key) plan { return pause(checker.Pause, k, k.Name) }},
		{2, func(_ dice, k key) plan { return pause(checker.PauseAll, k, "--all") }},
		{9, onKey(checker.Other, "history")},
		{16, onKey(checker.Other, "status")},
		{2, func(_ dice, k key) plan { return chore(checker.Other, k, "metrics") }},
	}
}

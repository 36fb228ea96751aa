//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"sync"
	"syscall"
	"time"

	"guard/internal/tools/torture/checker"
)

// patience is how long recovery may make no progress. It is far more than a loaded machine explains.
const patience = 45 * time.Second

// employWorkers keeps foreground workers going, as a service manager would. On files, schedule
// starts background ones in the gaps.
func (r *round) employWorkers() (dismiss func() *sync.WaitGroup) {
	count := 1
	if r.onRedis() {
		count = 2
	}
	ctx, cancel := context.WithCancel(context.Background())
	var workers sync.WaitGroup
	for i := range count {
		d := r.dice(fmt.Sprint("worker ", i))
		workers.Go(func() {
			for ok := true; ok; ok = sleep(ctx, d.between(0, 300*ms)) {
				r.call(ctx, plan{Call: checker.Call{Verb: checker.Other, Args: []string{"worker"}}})
			}
		})
	}
	return func() *sync.WaitGroup {
		cancel()
		return &workers
	}
}

// settle lets everything end by itself, with no repair, then asks for each key. It returns the last listing of jobs.
func (r *round) settle(callers *sync.WaitGroup, dismissWorkers func() *sync.WaitGroup) []checker.Job {
	r.awaitExit(callers, guardRole)
	jobs := r.awaitJobs()
	// A background worker leaves only when no job is pending.
	for _, job := range jobs {
		if job.Open() {
			callers.Go(func() {
				r.insist(plan{Call: checker.Call{Verb: checker.Other, Args: []string{"cancel", job.ID}}})
			})
		}
	}
	r.awaitExit(callers, guardRole)
	r.awaitExit(dismissWorkers(), workerRole, runnerRole, commandRole)
	for _, k := range r.keys {
		// With one slot, a single holder that was never buried is enough to refuse the call.
		k.Slots = 1
		args := slices.Concat([]string{"run", "--wait", spell(patience / 2)}, []string{"--key", k.Name}, k.flags(checker.Share{}))
		callers.Go(func() {
			r.insist(plan{Call: checker.Call{Verb: checker.Reclaim, Key: k.Name, Args: args}, command: &command{habit: plain}})
		})
	}
	r.awaitExit(callers, guardRole, commandRole, daemonRole)
	callers.Go(func() { r.noteHistory(parkedKey) })
	for _, k := range r.keys {
		callers.Go(func() { r.noteHistory(k.Name) })
	}
	r.awaitExit(callers, guardRole)
	return jobs
}

// noteHistory asks for one key, since the history of all keys shows a run on several of them only once.
func (r *round) noteHistory(key string) {
	call := r.insist(plan{Call: checker.Call{Verb: checker.Other, Args: []string{"history", key, "--json"}}})
	var rows []checker.Row
	if err := json.Unmarshal([]byte(call.Stdout), &rows); err != nil && call.Status != statusNo {
		r.fail(fmt.Errorf("history %s exited %d: %s", key, call.Status, call.Stderr))
	}
	r.locked(func() { r.evidence.History = append(r.evidence.History, rows...) })
}

// insist repeats a call while the store fails it, as a loaded Redis may, or a lost reply that was still to come.
func (r *round) insist(p plan) (call checker.Call) {
	for range 5 {
		call = r.call(context.Background(), p)
		if call.Status != statusGuardFailed {
			break
		}
		time.Sleep(time.Second)
	}
	return call
}

// dwindles polls a count until it is zero, or has not reached a new low within patience.
func dwindles(every time.Duration, count func() int) bool {
	lowest, since := count(), time.Now()
	for lowest > 0 && time.Since(since) < patience {
		time.Sleep(every)
		if left := count(); left < lowest {
			lowest, since = left, time.Now()
		}
	}
	return lowest == 0
}

// awaitExit waits for a group of calls, and for all processes in these roles. It notes and kills any that hang.
func (r *round) awaitExit(group *sync.WaitGroup, roles ...role) {
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	var left []actor
	remaining := func() int {
		left = slices.DeleteFunc(r.actors(), func(a actor) bool { return !slices.Contains(roles, a.role) })
		select {
		case <-done:
			return len(left)
		default:
			return len(left) + 1
		}
	}
	for !dwindles(50*ms, remaining) {
		for _, a := range left {
			r.noteHung(a.line)
			a.signal(syscall.SIGKILL)
		}
	}
}

func (r *round) awaitJobs() (jobs []checker.Job) {
	dwindles(200*ms, func() (open int) {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		call := r.call(ctx, plan{Call: checker.Call{Verb: checker.Other, Args: []string{"jobs", "--all", "--json"}}})
		var listed []checker.Job
		if call.Status != 0 || json.Unmarshal([]byte(call.Stdout), &listed) != nil {
			return math.MaxInt
		}
		jobs = listed
		for _, job := range jobs {
			if job.Open() && job.Key != parkedKey {
				open++
			}
		}
		return open
	})
	return jobs
}

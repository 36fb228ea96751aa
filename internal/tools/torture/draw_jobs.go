//go:build linux

package main

import (
	"slices"
	"time"

	"guard/internal/tools/torture/checker"
)

func (r *round) drawJob(d dice, k key, verb checker.Verb, delay time.Duration, flags ...string) plan {
	args := []string{"schedule", "--in", spell(delay)}
	if r.onRedis() {
		// Nothing could tell a rerun from the first run there. Sending the variable has guard refuse one, as its value differs.
		args = append(args, "--env", rerunVariable)
	}
	p := r.drawRun(d, k, verb, append(args, flags...)...)
	p.Delay = delay
	return p
}

func (r *round) drawParkedJob(d dice, _ key) plan {
	return r.drawJob(d, key{Key: checker.Key{Name: parkedKey}}, checker.Park, 24*time.Hour)
}

// recentJob chooses among the jobs that were acknowledged last.
func (r *round) recentJob(d dice) (job checker.Call, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return pick(d.Int(), r.acknowledged[max(0, len(r.acknowledged)-recentJobs):])
}

func (r *round) drawCancel(d dice, k key) plan {
	job, found := r.recentJob(d)
	if !found {
		return chore(checker.Other, k, "status", k.Name)
	}
	return cancelOf(job)
}

func cancelOf(job checker.Call) plan {
	return plan{Call: checker.Call{Verb: checker.Cancel, Args: []string{"cancel", job.Job}, Target: job.Job}}
}

// recentPlainJob leaves out deferred jobs, whose id may stand for another call's command.
func (r *round) recentPlainJob(d dice) (job checker.Call, found bool) {
	job, found = r.recentJob(d)
	return job, found && job.Verb != checker.Defer
}

func (r *round) drawDependant(d dice, k key) plan {
	p := r.drawJob(d, k, checker.Schedule, oneOf(d, 0, 0, 100*ms))
	for range oneOf(d, 1, 1, 2) {
		if job, found := r.recentPlainJob(d); found && !slices.Contains(p.After, job.Job) {
			p.After, p.Args = append(p.After, job.Job), append(p.Args, "--after", job.Job)
		}
	}
	return p
}

func (r *round) drawReschedule(d dice, k key) plan {
	delay := oneOf(d, 0, 0, 50*ms, 300*ms)
	if job, found := r.recentPlainJob(d); found {
		return rescheduleOf(job, delay)
	}
	return chore(checker.Other, k, "jobs", k.Name)
}

// rescheduleOf takes over the job's keys, since it may come to stand for a new job on them.
func rescheduleOf(job checker.Call, delay time.Duration) plan {
	return plan{Call: checker.Call{
		Verb: checker.Reschedule, Args: []string{"reschedule", job.Job, "--in", spell(delay)}, Target: job.Job, Delay: delay,
		Key: job.Key, Share: job.Share, AndKeys: job.AndKeys,
	}}
}

// drawContestedJob has a move, and perhaps a cancel, arrive just as the job comes due. A random one nearly always comes too late.
func (r *round) drawContestedJob(d dice, k key) plan {
	lead := (3*r.startUp() + 20*ms).Truncate(ms)
	p := r.drawJob(d, k, checker.Schedule, lead)
	early, delay, alsoCancel := time.Duration(d.Float64()*float64(lead)), oneOf(d, 0, 200*ms), d.percent(30)
	p.sequel = func(job checker.Call) {
		time.Sleep(job.Ended + job.Delay - early - now())
		calls := []*launched{r.start(rescheduleOf(job, delay))}
		if alsoCancel {
			calls = append(calls, r.start(cancelOf(job)))
		}
		for _, call := range calls {
			<-call.done
		}
	}
	return p
}

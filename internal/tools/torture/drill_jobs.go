//go:build linux

package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"guard/internal/tools/torture/checker"
)

// starvedJobs is one more than a worker's pool.
const starvedJobs = 5

func (d *drill) beginWorker(starved bool) *launched {
	return d.begin(plan{Call: checker.Call{Verb: checker.Other, Args: []string{"worker"}, Starved: starved}})
}

// schedule stores a job that is due at once.
func (d *drill) schedule(key string) (job string, err error) {
	return d.store(checker.Call{Key: key}, command{habit: plain}, "--in", "0")
}

func (d *drill) store(call checker.Call, c command, flags ...string) (job string, err error) {
	call.Verb, call.Args = checker.Postpone, append([]string{"schedule", "--no-worker", "--key", call.Key}, flags...)
	call = d.finish(d.begin(plan{Call: call, command: &c, lease: jobLease}))
	if call.Status != 0 {
		return "", fmt.Errorf("schedule exited %d: %s", call.Status, call.Stderr)
	}
	return call.Job, nil
}

// pruneBeforeDependant leaves a job with neither its worker nor the record of the job that it waited for.
// The key is paused meanwhile, so that the kill cannot meet the job's own start.
func (d *drill) pruneBeforeDependant() error {
	first, err := d.store(checker.Call{Key: d.name + "-first"}, command{life: 50 * ms, habit: plain}, "--in", "0")
	if err != nil {
		return err
	}
	dependant, err := d.store(checker.Call{Key: d.name, After: []string{first}}, command{habit: plain, input: 70_000}, "--after", first, "--keep-stdin")
	if err != nil {
		return err
	}
	if !d.succeeds("pause", d.name) {
		return errors.New("the pause failed")
	}
	worker := d.beginWorker(false)
	eventually(func() bool { return d.anyStarted() || worker.ended() })
	worker.process.signal(syscall.SIGKILL)
	if !d.succeeds("wait", first) || !d.succeeds("prune", "--idle", "0") || !d.succeeds("resume", d.name) {
		return errors.New("the prerequisite did not succeed, or could not be pruned")
	}
	d.expectToRun(worker, dependant)
	return nil
}

// cancelBacklog cancels a key whose queue is moving. Its first job never ends by itself, so the cancel has one to stop.
func (d *drill) cancelBacklog() error {
	const slots, jobs = 4, 24
	for i := range jobs {
		c := command{life: d.between(5*ms, 40*ms), habit: lingering}
		if i == 0 {
			c.life = time.Hour
		}
		if _, err := d.store(checker.Call{Key: d.name}, c, "--in", "0", "--concurrency", strconv.Itoa(slots)); err != nil {
			return err
		}
	}
	worker, starts := d.beginWorker(false), 1+d.IntN(slots)
	if !eventually(func() bool { return d.countStarts() >= starts || worker.ended() }) || worker.ended() {
		return errors.New("the jobs did not start")
	}
	cancel := d.finish(d.begin(chore(checker.CancelKey, key{Key: checker.Key{Name: d.name}}, "cancel", d.name)))
	if cancel.Status != 0 {
		return fmt.Errorf("cancel exited %d: %s", cancel.Status, cancel.Stderr)
	}
	worker.process.signal(syscall.SIGTERM)
	d.finish(worker)
	rows, err := ask[[]checker.Row](d, "history", d.name)
	if err == nil {
		d.locked(func() {
			d.evidence.History = append(d.evidence.History, rows...)
			d.evidence.Backlogs = append(d.evidence.Backlogs, checker.Backlog{Cancel: cancel, Slots: slots})
		})
	}
	return err
}

// starveJobs lets jobs come due while their worker, or else their runners, are short of something.
func (d *drill) starveJobs(s *shortage) error {
	var jobs []string
	for i := range starvedJobs {
		job, err := d.schedule(fmt.Sprint(d.name, "-", i))
		if err != nil {
			return err
		}
		jobs = append(jobs, job)
	}
	worker, span := d.beginWorker(true), d.between(100*ms, 400*ms)
	var starved []process
	if d.percent(30) {
		starved = d.starveWorker(s, worker, span)
	} else {
		starved = d.starveRunners(s, worker, span)
	}
	for _, p := range starved {
		s.lift(p)
	}
	d.expectToRun(worker, jobs...)
	if len(starved) == 0 {
		return errors.New("every job started before the shortage")
	}
	return nil
}

// starveWorker strikes once the worker has begun to start runners, as Go raises its limit on descriptors at start-up.
func (d *drill) starveWorker(s *shortage, worker *launched, span time.Duration) []process {
	for end := now() + patience; len(worker.process.children()) == 0 && !d.anyStarted() && now() < end; {
		time.Sleep(ms)
	}
	if !s.impose(worker.process) {
		return nil
	}
	time.Sleep(span)
	// Runners that started meanwhile have inherited the limit.
	s.lift(worker.process)
	return d.processes()
}

func (d *drill) anyStarted() bool { return d.countStarts() > 0 }

func (d *drill) countStarts() int {
	marks, _ := readMarks(d.commandLog())
	return len(slices.DeleteFunc(marks, func(m checker.Mark) bool { return m.Event != checker.Started }))
}

// starveRunners catches each runner somewhere on its way to starting its command, from the first on for span.
func (d *drill) starveRunners(s *shortage, worker *launched, span time.Duration) (starved []process) {
	seen := map[process]bool{}
	for end := now() + patience; now() < end && !worker.ended(); time.Sleep(d.between(ms/2, 4*ms)) {
		runners := worker.process.children()
		if len(runners) > 0 || d.anyStarted() {
			end = min(end, now()+span)
		}
		for _, runner := range runners {
			// A runner that is caught at once dies as Go starts up, so some are left until a later look.
			if seen[runner] || !d.percent(40+20*d.try) {
				continue
			}
			seen[runner] = true
			// While it is stopped, it cannot start its command between the look and the limit. A command that
			// inherited the limit, or that died with its runner, might leave no mark and be taken for a lost job.
			if freeze(runner) && !hasCommand(runner) && s.impose(runner) {
				starved = append(starved, runner)
			}
			runner.signal(syscall.SIGCONT)
		}
	}
	return starved
}

// hasCommand counts any child but one of guard's helper shells.
func hasCommand(runner process) bool {
	return slices.ContainsFunc(runner.children(), func(child process) bool {
		args := child.args()
		return len(args) == 0 || filepath.Base(args[0]) != "sh"
	})
}

// expectToRun waits for jobs to end. It replaces a worker that has died, as a service manager would.
func (d *drill) expectToRun(worker *launched, ids ...string) {
	var listing []checker.Job
	eventually(func() bool {
		if worker.ended() {
			worker = d.beginWorker(false)
		}
		jobs, err := ask[[]checker.Job](d, "jobs", "--all")
		if err != nil {
			return false
		}
		listing = jobs
		return !slices.ContainsFunc(jobs, checker.Job.Open)
	})
	worker.process.signal(syscall.SIGTERM)
	d.finish(worker)
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, id := range ids {
		d.evidence.Postponed = append(d.evidence.Postponed, checker.Postponed{Job: rowOf(listing, id), Despite: d.fault})
	}
}

// rowOf has nothing but the id for a job that is not listed.
func rowOf(listing []checker.Job, id string) checker.Job {
	if i := slices.IndexFunc(listing, func(row checker.Job) bool { return row.ID == id }); i >= 0 {
		return listing[i]
	}
	return checker.Job{ID: id}
}

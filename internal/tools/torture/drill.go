//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"guard/internal/tools/torture/checker"
)

const (
	// drillVariable marks the processes of a drill, which the storm must leave alone.
	drillVariable = "TORTURE_DRILL"
	meanDrillGap  = 1500 * ms
	pollGap       = 10 * ms
	// jobLease outlasts the load of a busy machine. A job that loses its lease may rightly end unrun.
	jobLease = 10 * time.Second
	// drillTries bounds how often in a row a kind of drill may fail to get as far as its fault.
	drillTries = 10
)

// drill is one fault, dealt by a script. What it checks, such as that a key is free, cannot be known
// in the storm, so a drill has a store and processes of its own, and shares only the storm's load.
type drill struct {
	*round
	dice
	// name is that of its store and its key.
	name string
	// fault is the name of its kind.
	fault string
	// try counts the drills before it that did not get as far as the fault.
	try   int
	calls []*launched
}

type drillKind struct {
	fault string
	// script returns an error if it did not get as far as the fault. That proves nothing against guard.
	script func(*drill) error
}

func (r *round) drillKinds() []drillKind {
	stall := drillKind{"holder stopped past its lease", (*drill).stopPastLease}
	// The other drills need a store that is left in peace.
	if failsOver(r.store) {
		return []drillKind{stall}
	}
	kinds := []drillKind{
		{"key cancelled with a backlog of jobs", (*drill).cancelBacklog},
		{"waiter stopped as its key came free", (*drill).stopWaiter},
		{"worker stopped as its job's key came free", (*drill).stopWorker},
		{"guard killed before its command's timeout", (*drill).killBeforeTimeout},
		{"all keys paused amid racing calls", (*drill).pauseAll},
		{"worker killed and prerequisite pruned before a dependant", (*drill).pruneBeforeDependant},
		// A command that inherits the limit must still be able to load, and to open its log.
		{"due jobs short of descriptors", func(d *drill) error { return d.starveJobs(fewDescriptors(d.dice, 6)) }},
	}
	if noProcesses().canBeImposed() {
		kinds = append(kinds, drillKind{"due jobs short of processes", func(d *drill) error { return d.starveJobs(noProcesses()) }})
	}
	if r.onRedis() {
		kinds = append(kinds, stall)
	} else if canChoosePIDs() {
		kinds = append(kinds, drillKind{"dead command's pid given to a bystander", (*drill).recyclePID})
	}
	return kinds
}

// holdDrills holds each kind once, and again for as long as the storm lasts.
func (r *round) holdDrills(storm context.Context) {
	var kinds sync.WaitGroup
	for _, kind := range r.drillKinds() {
		dice := r.dice(kind.fault)
		kinds.Go(func() {
			for again := true; again; again = sleep(storm, dice.between(0, 2*meanDrillGap)) {
				r.fail(r.holdDrill(kind, dice))
			}
		})
	}
	kinds.Wait()
}

func (r *round) holdDrill(kind drillKind, dice dice) (err error) {
	for try := range drillTries {
		d := &drill{round: r, dice: dice, fault: kind.fault, try: try}
		r.locked(func() { r.lastID++; d.name = fmt.Sprint("drill-", r.lastID) })
		if err := os.WriteFile(d.commandLog(), nil, 0o600); err != nil {
			return err
		}
		err = kind.script(d)
		d.cleanUp()
		if err == nil {
			r.hit(kind.fault, d.name)
			return nil
		}
		// Otherwise one failover could use up all the tries.
		if failsOver(r.store) {
			r.fail(r.topology.awaitAllCalm())
		}
	}
	return fmt.Errorf("%s: cannot be set up: %w", kind.fault, err)
}

func (d *drill) tag() string { return drillVariable + "=" + d.name }

func (d *drill) commandLog() string { return d.path(d.name + ".log") }

// processes include those that guard started, and orphans.
func (d *drill) processes() []process {
	return slices.DeleteFunc(descendants(d.keeper), func(p process) bool { return !slices.Contains(p.environment(), d.tag()) })
}

// cleanUp leaves no process of the drill.
func (d *drill) cleanUp() {
	eventually(func() bool {
		left := d.processes()
		for _, p := range left {
			p.signal(syscall.SIGKILL)
		}
		return len(left) == 0 && !slices.ContainsFunc(d.calls, func(l *launched) bool { return !l.ended() })
	})
}

// eventually reports whether a condition came true within patience. It asks less often as time passes.
func eventually(condition func() bool) bool {
	for began := time.Now(); !condition(); time.Sleep(pollGap + time.Since(began)/8) {
		if time.Since(began) > patience {
			return false
		}
	}
	return true
}

func (d *drill) begin(p plan) *launched {
	p.drill = d
	l := d.start(p)
	d.calls = append(d.calls, l)
	return l
}

// beginRun starts a run on the drill's key.
func (d *drill) beginRun(verb checker.Verb, c command, flags ...string) *launched {
	return d.begin(d.planRun(verb, c, flags...))
}

func (d *drill) planRun(verb checker.Verb, c command, flags ...string) plan {
	return plan{Call: checker.Call{Verb: verb, Key: d.name, Args: append([]string{"run", "--key", d.name}, flags...)}, command: &c}
}

// finish waits for a call that should end by itself. It notes and kills one that hangs.
func (d *drill) finish(l *launched) checker.Call {
	select {
	case <-l.done:
	case <-time.After(patience + d.lease):
		d.noteHung(fmt.Sprintf("call %d (%s)", l.id, d.fault))
		l.process.signal(syscall.SIGKILL)
		<-l.done
	}
	return l.call
}

// succeeds makes a call that has no command.
func (d *drill) succeeds(args ...string) bool {
	return d.finish(d.begin(plan{Call: checker.Call{Verb: checker.Other, Args: args}})).Status == 0
}

// ask decodes the answer to a query.
func ask[T any](d *drill, args ...string) (answer T, err error) {
	l := d.begin(plan{Call: checker.Call{Verb: checker.Other, Args: append(args, "--json")}})
	if call := d.finish(l); call.Status != 0 {
		return answer, fmt.Errorf("%s exited %d: %s", args[0], call.Status, call.Stderr)
	}
	err = json.Unmarshal([]byte(l.call.Stdout), &answer)
	return answer, err
}

// beginHolder starts a run whose command goes on until it is ended, and waits for that command.
func (d *drill) beginHolder(h habit, flags ...string) (guard *launched, cmd process, err error) {
	guard = d.beginRun(checker.Run, command{life: time.Hour, habit: h}, flags...)
	var alive bool
	eventually(func() bool {
		if marks, _ := readMarks(d.commandLog()); len(marks) > 0 {
			cmd, alive = lookUp(marks[0].PID)
			return true
		}
		return guard.ended()
	})
	if !alive && guard.ended() {
		return nil, cmd, fmt.Errorf("the holder exited %d: %s", guard.call.Status, guard.call.Stderr)
	} else if !alive {
		return nil, cmd, errors.New("the holder's command did not start, or ended too soon")
	}
	return guard, cmd, nil
}

// freeze stops a process, and reports whether it has come to rest.
func freeze(p process) bool {
	return p.signal(syscall.SIGSTOP) && eventually(func() bool { return p.isStopped() || !p.alive() }) && p.alive()
}

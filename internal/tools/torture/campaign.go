//go:build linux

package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"guard/internal/testkit/redistest"
	"guard/internal/tools/torture/checker"
)

// faultsPerRound is small enough that recovery is checked often, and a failure's evidence can be read.
const faultsPerRound = 1000

// failoversPerRound is of each kind, and small enough that no key's history overflows.
const failoversPerRound = 10

const violationsShown = 10

// tally counts things by name.
type tally map[string]int

func (t tally) total() (sum int) {
	for _, count := range t {
		sum += count
	}
	return sum
}

func (t tally) add(other tally) {
	for name, count := range other {
		t[name] += count
	}
}

func (t tally) print(heading string) {
	fmt.Printf("\n%7d %s\n", t.total(), heading)
	for _, name := range slices.Sorted(maps.Keys(t)) {
		fmt.Printf("%7d   %s\n", t[name], name)
	}
}

type campaign struct {
	options
	dir  workDir
	self string
	// keeper is the process from which all that may be signalled descend.
	keeper int

	faults, starts, jobs, work, violations tally
}

func runCampaign(dir workDir, args []string) (status int, err error) {
	c := &campaign{dir: dir, keeper: os.Getppid(), faults: tally{}, starts: tally{}, jobs: tally{}, work: tally{}, violations: tally{}}
	if c.options, err = parseOptions(args); err != nil {
		return 0, err
	}
	if c.self, err = os.Executable(); err != nil {
		return 0, err
	}
	if keeper := (process{pid: c.keeper}).args(); len(keeper) < 2 || keeper[1] != keeperPart {
		return 0, errors.New("only the keeper may start a campaign")
	}
	if c.needsRedis() && !redistest.Installed() {
		return 0, errors.New("redis-server is not installed; install it, or pass -store files")
	}
	if slices.Contains(c.stores, onFiles) && !isIsolated() {
		fmt.Println("no private tmpfs may be mounted here, so the disk will not fill")
	}
	if !noProcesses().canBeImposed() {
		fmt.Println("the campaign could not give up being root, whom the kernel holds to no limit, so processes will not run short")
	}
	if slices.Contains(c.stores, onFiles) && c.drills && !canChoosePIDs() {
		fmt.Println("pids may not be chosen here, so no bystander will get a dead command's")
	}
	began := time.Now()
	for _, store := range c.stores {
		if err := c.torture(store); err != nil {
			return 0, err
		}
	}
	c.faults.print("faults that hit")
	c.starts.print("commands started")
	c.jobs.print("jobs acknowledged")
	c.work.print("calls that put a further promise to the test")
	c.violations.print("violations")
	fmt.Printf("\nseed %d, %s\n", c.seed, time.Since(began).Round(time.Second))
	if c.violations.total() > 0 {
		return statusViolated, nil
	}
	return 0, nil
}

// quotaOf is how many faults a store gets, in all and in one round. On a store that fails over, it counts the failovers of each kind.
func (c *campaign) quotaOf(store string) (all, perRound int) {
	if failsOver(store) {
		return c.failovers, failoversPerRound
	}
	storms := len(slices.DeleteFunc(slices.Clone(c.stores), failsOver))
	return (c.options.faults + storms - 1) / storms, faultsPerRound
}

func (c *campaign) torture(store string) error {
	left, perRound := c.quotaOf(store)
	for number := 1; left > 0; number++ {
		began := time.Now()
		r, err := newRound(c, store, number, min(left, perRound))
		if err != nil {
			return err
		}
		evidence, err := r.play()
		if err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		violations, hits := checker.Check(evidence), r.hits.total()
		c.count(r, evidence, violations)
		fmt.Printf("%s: %d faults, %d calls, %d violations, %s\n",
			r.name, hits, len(evidence.Calls), len(violations), time.Since(began).Round(time.Second))
		if err := r.conclude(evidence, violations); err != nil {
			return err
		}
		if hits == 0 {
			return fmt.Errorf("%s: no fault found anything to hit", r.name)
		}
		if failsOver(store) {
			hits = r.wanted
		}
		left -= hits
	}
	return nil
}

func (c *campaign) count(r *round, evidence checker.Evidence, violations []checker.Violation) {
	c.faults.add(r.hits)
	for _, mark := range evidence.Marks {
		if mark.Event == checker.Started {
			c.starts["on "+r.store]++
		}
	}
	states := map[string]string{}
	for _, job := range evidence.Jobs {
		states[job.ID] = job.State
	}
	for _, call := range evidence.Calls {
		switch state, listed := states[call.Job]; {
		case call.Job == "" || call.Job == call.Target:
		case call.Verb == checker.Postpone:
			c.jobs["in drills"]++
		case call.Verb == checker.Park:
			c.jobs["not yet due"]++
		case listed:
			c.jobs[state]++
		default:
			c.jobs["pruned or replaced"]++
		}
	}
	c.work.add(checker.Coverage(evidence))
	for _, violation := range violations {
		c.violations[string(violation.Promise)]++
	}
}

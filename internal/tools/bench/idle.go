package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"guard/internal/queue"
	"guard/internal/testkit/redistest"
)

// measureLongQueues watches two workers at once: one whose jobs are not yet due, and one whose jobs wait for another.
func measureLongQueues(b *bench) {
	dependants := b.jobs / 10
	b.seedJobs("after", dependants, "--after "+b.schedule("after", "--no-worker --in 1d -- /bin/true"), keyOfItsOwn)
	b.seedJobs("long", b.jobs, "--in 1h", func(i int, spec *queue.JobSpec) {
		spec.Call.Key, spec.DueAt = strconv.Itoa(i), spec.DueAt.Add(time.Duration(i)*time.Second)
	})
	after, long, empty := b.start(b.in("after", "worker")...), b.start(b.in("long", "worker")...), b.start(b.in("short", "worker")...)
	defer stop(after, long, empty)
	awaitIdle(after, long, empty)

	const schedule = "schedule --in 2h -- /bin/true"
	t := race(max(b.rounds/2, 1), b.call(b.in("long", schedule)...), b.call(b.in("short", schedule)...))
	reportRatio(fmt.Sprintf("`schedule` with %d jobs pending, against a new queue", b.jobs), t[0], t[1], atMost(1.2))

	const watched = 30 * time.Second
	longBefore, afterBefore := cpuTime(long), cpuTime(after)
	time.Sleep(watched)
	reportWorker := func(work string, worker *exec.Cmd, before time.Duration, megabytes float64) {
		used := cpuTime(worker) - before
		report(work, short(used)+" in "+short(watched), "%.3f%% of a core", 100*used.Seconds()/watched.Seconds(), atMost(0.1))
		_, peak, _ := strings.Cut(readFile(procDir(worker)+"/status"), "VmHWM:")
		reportMB("The same", numberIn(peak)*1024/1e6, atMost(megabytes))
	}
	reportWorker("The worker waiting for them", long, longBefore, 20)
	reportWorker(fmt.Sprintf("A worker with %d jobs waiting on `--after`", dependants), after, afterBefore, 30)
}

// awaitIdle returns when the workers have read their queues.
func awaitIdle(workers ...*exec.Cmd) {
	for _, worker := range workers {
		check(redistest.Await("the worker is idle", func() bool {
			before := cpuTime(worker)
			time.Sleep(500 * time.Millisecond)
			return cpuTime(worker)-before < 5*time.Millisecond
		}))
	}
}

func procDir(cmd *exec.Cmd) string { return "/proc/" + strconv.Itoa(cmd.Process.Pid) }

// cpuTime adds up a process's threads, to the nanosecond.
func cpuTime(cmd *exec.Cmd) (total time.Duration) {
	threads, err := filepath.Glob(procDir(cmd) + "/task/*/schedstat")
	check(err)
	for _, thread := range threads {
		total += time.Duration(numberIn(readFile(thread)))
	}
	return total
}

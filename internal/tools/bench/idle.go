package main

import (
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"guard/internal/testkit/redistest"
)

// measureOtherJobs seeds a long queue, and measures the calls and the worker that must not mind it.
func measureOtherJobs(b *bench) {
	jobs := b.size(100_000)
	b.seedJobs("long", jobs, "--in 1h", spacedBy(time.Second))
	in := func(dir string) place {
		return func(words string, more ...string) []string { return b.in(dir, words, more...) }
	}
	b.compareKeyCalls(grouped(jobs)+" other jobs", in("long"), in("short"))
	b.measureIdleWorkers(max(jobs/10, 1))
}

// measureIdleWorkers watches two workers at once: that of the long queue, and one whose jobs wait for another job.
func (b *bench) measureIdleWorkers(dependants int) {
	b.seedJobs("after", dependants, "--after "+b.schedule("after", "--no-worker --in 1d -- /bin/true"), keyOfItsOwn)
	after, long, empty := b.start(b.in("after", "worker")...), b.start(b.in("long", "worker")...), b.start(b.in("short", "worker")...)
	defer stop(after, long, empty)
	awaitIdle(after, long, empty)

	const schedule = "schedule --in 2h -- /bin/true"
	t := race(b.share(2), b.call(b.in("long", schedule)...), b.call(b.in("short", schedule)...))
	b.reportRatio("`schedule` beside them", t[0], t[1], atMost(1.2))

	watched := 30 * time.Second / time.Duration(b.shrink)
	longBefore, afterBefore := cpuTime(long), cpuTime(after)
	time.Sleep(watched)
	reportWorker := func(work string, worker *exec.Cmd, before time.Duration, megabytes float64) {
		used := cpuTime(worker) - before
		b.report(work, short(used)+" in "+short(watched), "%.3f%% of a core", 100*used.Seconds()/watched.Seconds(), atMost(0.1))
		_, peak, _ := strings.Cut(readFile(procDir(worker)+"/status"), "VmHWM:")
		b.reportMB("Its memory", numberIn(peak)*1024/1e6, atMost(megabytes))
	}
	reportWorker("Their waiting worker", long, longBefore, 20)
	reportWorker("A worker with "+grouped(dependants)+" jobs waiting on `--after`", after, afterBefore, 30)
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

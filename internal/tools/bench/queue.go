package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"guard/internal/queue"
	"guard/internal/state/filestore"
)

const drainSize = 1000

func measureQueue(b *bench) {
	// The server that tsp starts would outlive the benchmark.
	defer func() { _ = b.command("tsp", "-K").Run() }()
	b.measureLateness()
	b.measureDrain()
	b.measureSubmission()
	b.measureLongQueue()
}

func (b *bench) measureLateness() {
	const jobs, apart = 200, 50 * time.Millisecond
	first := time.Now().Add(5 * time.Second)
	ids := make([]string, jobs)
	for i := range ids {
		due := first.Add(time.Duration(i) * apart).Format(time.RFC3339Nano)
		ids[i] = strings.TrimSpace(b.output(b.in("punctual", "schedule -q --concurrency 4 --at "+due+" -- date +%s%N")...))
	}
	b.output(b.in("punctual", "wait", ids...)...)
	var listed []struct {
		ID    string    `json:"id"`
		DueAt time.Time `json:"due_at"`
	}
	check(json.Unmarshal([]byte(b.output(b.in("punctual", "jobs --all --json")...)), &listed))
	var lateness []time.Duration
	for _, job := range listed {
		started := time.Unix(0, int64(numberIn(b.output(b.in("punctual", "logs", job.ID)...))))
		lateness = append(lateness, started.Sub(job.DueAt))
	}
	report("Lateness of 200 jobs, by their own stamps: least", "never early", "%.1f ms", slices.Min(lateness).Seconds()*1000, atLeast(0))
	report("The same: p99", "median "+short(percentile(lateness, 50)), "%.1f ms", percentile(lateness, 99).Seconds()*1000, atMost(50))
}

// seedJobs stores copies of one real job, each changed by vary.
func (b *bench) seedJobs(dir string, count int, when string, vary func(i int, spec *queue.JobSpec)) {
	id := strings.TrimSpace(b.output(b.in(dir, "schedule -q --no-worker --in "+when+" -- /bin/true")...))
	jobs := queue.Queue{Store: filestore.New(b.path(dir))}
	model, err := jobs.Get(context.Background(), id)
	check(err)
	// Most of the time goes in syncs, which the disk can do together.
	const writers = 16
	var group sync.WaitGroup
	failures := make([]error, writers)
	for writer := range writers {
		group.Go(func() {
			for i := 1 + writer; i < count && failures[writer] == nil; i += writers {
				spec := model.Spec
				vary(i, &spec)
				_, failures[writer] = jobs.Add(context.Background(), spec, 0)
			}
		})
	}
	group.Wait()
	check(cmp.Or(failures...))
}

func (b *bench) measureDrain() {
	drain := func(dir string, vary func(int, *queue.JobSpec)) time.Duration {
		b.seedJobs(dir, drainSize, "0", vary)
		took := b.call(b.in(dir, "worker --until-idle")...)()
		if succeeded := strings.Count(b.output(b.in(dir, "jobs --all")...), "succeeded"); succeeded != drainSize {
			check(fmt.Errorf("%d of %d jobs succeeded", succeeded, drainSize))
		}
		return took
	}
	spread := drain("spread", func(i int, spec *queue.JobSpec) { spec.Call.Key = strconv.Itoa(i) })
	report("1,000 trivial jobs due at once, a key each", short(spread), "%.0f/s", drainSize/spread.Seconds(), atLeast(100))
	serial := drain("serial", func(int, *queue.JobSpec) {})
	report("The same on one key, so one at a time", short(serial), "%.0f/s", drainSize/serial.Seconds(), atLeast(100))
	reportRatio("One at a time, against nq", serial, b.drainPeer([]string{"nq"}, drainSize, "nq", "-w"), target{})
	// task-spooler keeps a connection for each job, and blocks short of a thousand.
	reportRatio("One at a time, against task-spooler (twice its time for 500)", serial, 2*b.drainPeer([]string{"tsp"}, drainSize/2, "tsp", "-w"), target{})
}

// drainPeer queues jobs behind one that waits for a FIFO, and times them from when that is opened.
func (b *bench) drainPeer(submit []string, count int, wait ...string) time.Duration {
	gate := b.path("gate-" + submit[0])
	check(syscall.Mkfifo(gate, 0o600))
	b.call(append(submit, "cat", gate)...)()
	for range count {
		b.call(append(submit, "/bin/true")...)()
	}
	began := time.Now()
	check(os.WriteFile(gate, nil, 0o600))
	b.call(wait...)()
	return time.Since(began)
}

func (b *bench) measureSubmission() {
	// at has one queue for the machine, so these jobs are a year off, and are removed again.
	var atJobs []string
	defer func() { _ = b.command(append([]string{"atrm"}, atJobs...)...).Run() }()
	at := func() time.Duration {
		var stderr strings.Builder
		took := timed(0, func() *exec.Cmd {
			cmd := b.command("at", "now + 1 year")
			cmd.Stdin, cmd.Stderr = strings.NewReader("/bin/true\n"), &stderr
			return cmd
		})()
		if id := regexp.MustCompile(`job (\d+) at`).FindStringSubmatch(stderr.String()); id != nil {
			atJobs = append(atJobs, id[1])
		}
		return took
	}
	check(os.RemoveAll(b.path("nq")))
	t := race(max(b.rounds/4, 1), b.call(b.in("submit", "schedule --no-worker --in 1d -- /bin/true")...), at, b.call("nq", "/bin/true"), b.call("tsp", "/bin/true"))
	for i, peer := range []string{"at", "nq, which syncs nothing", "task-spooler, which keeps its queue in memory"} {
		reportRatio("`schedule` against "+peer, t[0], t[i+1], target{})
	}
}

func (b *bench) measureLongQueue() {
	b.seedJobs("long", b.jobs, "1h", func(i int, spec *queue.JobSpec) {
		spec.Call.Key, spec.DueAt = strconv.Itoa(i), spec.DueAt.Add(time.Duration(i)*time.Second)
	})
	startWorker := func(dir string) *exec.Cmd {
		worker := b.command(b.in(dir, "worker")...)
		log, err := worker.StderrPipe()
		check(err)
		check(worker.Start())
		_, err = log.Read(make([]byte, 1))
		check(err)
		return worker
	}
	long, empty := startWorker("long"), startWorker("short")
	defer func() {
		for _, worker := range []*exec.Cmd{long, empty} {
			_ = worker.Process.Kill()
			_ = worker.Wait()
		}
	}()
	const schedule = "schedule --in 2h -- /bin/true"
	t := race(b.rounds/2, b.call(b.in("long", schedule)...), b.call(b.in("short", schedule)...))
	reportRatio(fmt.Sprintf("`schedule` with %d jobs pending, against a new queue", b.jobs), t[0], t[1], atMost(1.2))

	const watched = 30 * time.Second
	process := "/proc/" + strconv.Itoa(long.Process.Pid)
	before := cpuTime(process)
	time.Sleep(watched)
	used := cpuTime(process) - before
	report("The worker waiting for them", short(used)+" in "+short(watched), "%.3f%% of a core", 100*used.Seconds()/watched.Seconds(), atMost(0.1))
	_, peak, _ := strings.Cut(readFile(process+"/status"), "VmHWM:")
	reportMB("The same", numberIn(peak)*1024/1e6, atMost(20))
}

// cpuTime adds up a process's threads, to the nanosecond.
func cpuTime(process string) (total time.Duration) {
	threads, err := filepath.Glob(process + "/task/*/schedstat")
	check(err)
	for _, thread := range threads {
		total += time.Duration(numberIn(readFile(thread)))
	}
	return total
}

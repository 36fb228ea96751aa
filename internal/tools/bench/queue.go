package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

func measureLateness(b *bench) {
	const apart = 40 * time.Millisecond
	jobs := b.size(200)
	first := time.Now().Add(4 * time.Second)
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
	b.report("Lateness of "+grouped(jobs)+" jobs: least", "never early", "%.1f ms", milliseconds(slices.Min(lateness)), atLeast(0))
	b.report("Their p99", "median "+short(percentile(lateness, 50)), "%.1f ms", milliseconds(percentile(lateness, 99)), atMost(25))
}

// measureDependants times a chain of jobs, each of which waits for the one before.
func measureDependants(b *bench) {
	const links, stamp = 20, "date +%s%N >>chain.log"
	id := b.schedule("chain", "--in 2s -c", stamp)
	for i := range links {
		id = b.schedule("chain", fmt.Sprintf("--key k%d --after %s -c", i, id), stamp)
	}
	b.output(b.in("chain", "wait", id)...)
	started := stamps(b.path("chain.log"))
	delays := make([]time.Duration, links)
	for i := range delays {
		delays[i] = started[i+1].Sub(started[i])
	}
	b.report("From a job's last line to its dependant's first: longest of 20",
		"median "+short(percentile(delays, 50)), "%.1f ms", milliseconds(slices.Max(delays)), atMost(50))
}

func (b *bench) schedule(dir, words string, more ...string) (id string) {
	return strings.TrimSpace(b.output(b.in(dir, "schedule -q "+words, more...)...))
}

// stopTaskSpooler ends the server that tsp starts, which would outlive the benchmark.
func (b *bench) stopTaskSpooler() { _ = b.command("tsp", "-K").Run() }

func measureDrain(b *bench) {
	defer b.stopTaskSpooler()
	drainSize := b.size(1000)
	drain := func(dir string, how vary) time.Duration {
		b.seedJobs(dir, drainSize, "--in 0", how)
		took := b.call(b.in(dir, "worker --until-idle")...)()
		if succeeded := strings.Count(b.output(b.in(dir, "jobs --all")...), "succeeded"); succeeded != drainSize {
			check(fmt.Errorf("%d of %d jobs succeeded", succeeded, drainSize))
		}
		return took
	}
	spread := drain("spread", keyOfItsOwn)
	b.report(grouped(drainSize)+" trivial jobs due at once, a key each", short(spread), "%.0f/s", float64(drainSize)/spread.Seconds(), atLeast(100))
	serial := drain("serial", alike)
	b.reportRatio("On one key, against nq", serial, b.drainPeer([]string{"nq"}, drainSize, "nq", "-w"), atMost(2.05))
	// task-spooler keeps a connection for each job, and blocks short of a thousand.
	b.reportRatio("Against task-spooler (twice its time for half)", serial, 2*b.drainPeer([]string{"tsp"}, drainSize/2, "tsp", "-w"), target{})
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

func measureSubmission(b *bench) {
	defer b.stopTaskSpooler()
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
	t := race(b.share(4), b.call(b.in("submit", "schedule --no-worker --in 1d -- /bin/true")...), at, b.call("nq", "/bin/true"), b.call("tsp", "/bin/true"))
	for i, peer := range []string{"at", "nq", "task-spooler"} {
		b.reportRatio("`schedule` against "+peer, t[0], t[i+1], target{})
	}
}

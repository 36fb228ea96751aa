package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"guard/internal/queue"
	"guard/internal/testkit/redistest"
)

const racers = 100

// crowd is what became of callers that started at once.
type crowd struct {
	took             time.Duration
	admitted, failed int
	scriptsEach      float64
}

// crowdOn starts a new server for the callers. A refusal is no failure.
func (b *bench) crowdOn(distance time.Duration, count int, call func(redis) []string) crowd {
	r := startRedis(distance)
	defer r.close()
	took, statuses := b.together(count, call(r)...)
	return crowd{took, statuses[0], count - statuses[0] - statuses[75], float64(r.server.ScriptsRun()) / float64(count)}
}

func (b *bench) raceFor(quota int, distance time.Duration) crowd {
	return b.crowdOn(distance, racers, func(r redis) []string {
		return b.on(r.proxy.URL(), fmt.Sprintf("run --key k --concurrency unlimited --limit %d/1h -- /bin/true", quota))
	})
}

func measureFarRacers(b *bench) {
	c := b.raceFor(racers, farAway)
	before := b.ofBaseline(func(b *bench) string {
		c := b.raceFor(racers, farAway)
		return fmt.Sprintf("%s and %.0f scripts", short(c.took), c.scriptsEach)
	})
	report("100 racers for a quota of 100, 50 ms away", before, "%.2f s", c.took.Seconds(), atMost(8).provided("and all run", c.admitted == racers))
	report("The same: scripts run for each caller", "mean", "%.1f", c.scriptsEach, atMost(8))
	peer := b.crowdOn(farAway, racers, func(r redis) []string { return b.limited(r.proxy.Address(), racers, time.Hour) })
	if peer.admitted != racers {
		check(fmt.Errorf("the limiter admitted %d of %d", peer.admitted, racers))
	}
	reportRatio("The same, against a limiter that decides in one Lua script", c.took, peer.took, target{})
}

func measureShortWaits(b *bench) {
	wait := func(b *bench) crowd {
		return b.crowdOn(farAway, 140, func(r redis) []string { return b.on(r.proxy.URL(), "run --key k --wait 2s -- /bin/true") })
	}
	c := wait(b)
	before := b.ofBaseline(func(b *bench) string { return short(wait(b).took) })
	report("140 callers with `--wait 2s`, 50 ms away: the last one ends", fmt.Sprintf("%d ran, %d failed; %s", c.admitted, c.failed, before),
		"%.2f s", c.took.Seconds(), atMost(4).provided("and none failed", c.failed == 0))
}

func measureTerm(b *bench) {
	const waiters = 200
	term := func(b *bench) time.Duration {
		r := startRedis(farAway)
		defer r.close()
		defer stop(b.start(b.on(r.server.URL(), "run --key k -c", "date +%s%N >holding; exec sleep 600")...))
		awaitStamp(b.path("holding"))
		line := b.startMany(waiters, b.on(r.proxy.URL(), "run --key k --wait forever -- /bin/true")...)
		defer stop(line...)
		// Most are then still waiting for a turn to join the line, which is the harder place to leave.
		check(redistest.Await("a line has formed", func() bool { return len(get(r.store, "k").Waiters) >= waiters/5 }))
		began := time.Now()
		stop(line...)
		return time.Since(began)
	}
	took := term(b)
	before := b.ofBaseline(func(b *bench) string { return short(term(b)) })
	report("TERM to 200 waiters, 50 ms away: the last one ends", before, "%.2f s", took.Seconds(), atMost(1.5))
}

func measureBacklog(b *bench) {
	const jobs, apart = 600, 10 * time.Millisecond
	firstStart := func(b *bench, apart time.Duration) time.Duration {
		r := startRedis(30 * time.Millisecond)
		defer r.close()
		os.Remove(b.path("backlog.log"))
		// A job on Redis runs in its worker's directory.
		id := strings.TrimSpace(b.output(b.on(r.server.URL(), "schedule -q --no-worker --in 0 -c", "date +%s%N >>backlog.log")...))
		copyJob(queue.Queue{Store: r.store, Secret: queueSecret}, id, jobs-1, func(i int, spec *queue.JobSpec) {
			keyOfItsOwn(i, spec)
			spec.DueAt = spec.DueAt.Add(-time.Duration(i+1) * apart)
		})
		began := time.Now()
		defer stop(b.start(b.on(r.proxy.URL(), "worker")...))
		return awaitStamp(b.path("backlog.log")).Sub(began)
	}
	took := firstStart(b, apart)
	before := b.ofBaseline(func(b *bench) string { return short(firstStart(b, apart)) })
	report("A worker 30 ms away, with 600 jobs due: the first start", before, "%.2f s", took.Seconds(), atMost(1))
	report("The same, with all due at one instant", "", "%.2f s", firstStart(b, 0).Seconds(), target{})
}

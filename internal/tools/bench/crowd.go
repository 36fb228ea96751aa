package main

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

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

func measureNearRacers(b *bench) {
	for _, quota := range []int{10, racers} {
		c := b.raceFor(quota, 0)
		goal := target{fmt.Sprintf("= %d, and none failed", quota), func(admitted float64) bool { return admitted == float64(quota) && c.failed == 0 }}
		b.report(fmt.Sprintf("100 racers for a quota of %d, on loopback", quota), short(c.took), "%.0f admitted", float64(c.admitted), goal)
	}
}

func measureFarRacers(b *bench) {
	c := b.raceFor(racers, farAway)
	b.report("100 racers for a quota of 100, 50 ms away", fmt.Sprintf("%.1f scripts each", c.scriptsEach), "%.2f s", c.took.Seconds(),
		atMost(6.5).provided("and all run", c.admitted == racers))
	peer := b.crowdOn(farAway, racers, func(r redis) []string { return b.limited(r.proxy.Address(), racers, time.Hour) })
	if peer.admitted != racers {
		check(fmt.Errorf("the limiter admitted %d of %d", peer.admitted, racers))
	}
	b.reportRatio("Against the limiter", c.took, peer.took, target{})
}

// measureRacersOnTwoKeys gives each racer a key of its own first, so that they meet only on the further key.
func measureRacersOnTwoKeys(b *bench) {
	c := b.crowdOn(farAway, racers, func(r redis) []string {
		line := b.on(r.proxy.URL(), "run")
		return append([]string{"sh", "-c", `exec "$@" --key "own:$$" --and-key k --concurrency unlimited --limit 100/1h -- /bin/true`, "sh"}, line...)
	})
	b.report("The same on two keys", short(c.took), "%.1f scripts each", c.scriptsEach, atMost(12).provided("and all run", c.admitted == racers))
}

func measureShortWaits(b *bench) {
	c := b.crowdOn(farAway, 140, func(r redis) []string { return b.on(r.proxy.URL(), "run --key k --wait 2s -- /bin/true") })
	b.report("140 callers with `--wait 2s`, 50 ms away: the last ends", fmt.Sprintf("%d ran", c.admitted),
		"%.2f s", c.took.Seconds(), atMost(4).provided("and none failed", c.failed == 0))
}

func measureTerm(b *bench) {
	const waiters = 200
	r := startRedis(farAway)
	defer r.close()
	defer stop(b.start(b.on(r.server.URL(), "run --key k -c", "date +%s%N >holding; exec sleep 600")...))
	awaitStamp(b.path("holding"))
	line := b.startMany(waiters, b.on(r.proxy.URL(), "run --key k --wait forever -- /bin/true")...)
	defer stop(line...)
	// Most are then still waiting for a turn to join the line, which is the harder place to leave.
	check(redistest.Await("a line has formed", func() bool {
		var status struct{ Waiting int }
		check(json.Unmarshal([]byte(b.output(b.on(r.server.URL(), "status k --json")...)), &status))
		return status.Waiting >= waiters/5
	}))
	began := time.Now()
	stop(line...)
	b.report("TERM to 200 waiters, 50 ms away: the last ends", "", "%.2f s", time.Since(began).Seconds(), atMost(1.5))
}

func measureBacklog(b *bench) {
	const jobs = 600
	firstStart := func(apart time.Duration) time.Duration {
		r := startRedis(30 * time.Millisecond)
		defer r.close()
		os.Remove(b.path("backlog.log"))
		r.copyJob(b.scheduleOn(r, "--in 0 -c", "date +%s%N >>backlog.log"), jobs-1, spacedBy(-apart))
		began := time.Now()
		defer stop(b.start(b.on(r.proxy.URL(), "worker")...))
		return awaitStamp(b.path("backlog.log")).Sub(began)
	}
	b.report("A worker 30 ms away, with 600 jobs due: the first start", "", "%.2f s", firstStart(10*time.Millisecond).Seconds(), atMost(1))
	b.report("With all due at one instant", "", "%.2f s", firstStart(0).Seconds(), target{})
}

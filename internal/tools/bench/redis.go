package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"guard/internal/testkit/redistest"
)

// farAway is the round trip to a server in another region.
const farAway = 50 * time.Millisecond

// redis is a new server, with a proxy that puts it at a distance.
type redis struct {
	server *redistest.Server
	proxy  *redistest.Proxy
}

// startRedis gives the server an append-only file, as guard asks, which is synced once a second, as by default.
func startRedis(distance time.Duration) redis {
	server, err := redistest.StartServer(redistest.Options{Config: []string{"appendonly yes", "appendfsync everysec"}})
	check(err)
	proxy, err := redistest.StartProxy(server)
	check(err)
	proxy.Delay(distance)
	return redis{server, proxy}
}

func (r redis) close() {
	r.proxy.Close()
	r.server.Close()
}

// limited is a command line of the peer, which decides in one Lua script.
func (b *bench) limited(address string, limit int, span time.Duration) []string {
	return []string{b.limiter, address, "peer", strconv.Itoa(limit), strconv.FormatInt(span.Milliseconds(), 10), "/bin/true"}
}

func measureRedisCall(b *bench) {
	r := startRedis(0)
	defer r.close()
	t := race(b.rounds,
		b.call(b.on(r.server.URL(), standardCall)...),
		b.call(b.in("files", standardCall)...),
		b.call(b.limited(r.server.Address(), 1000, time.Second)...),
	)
	b.reportRatio("The call on loopback Redis, against files", t[0], t[1], atMost(1.5))
	b.reportRatio("Against the limiter", t[0], t[2], target{})

	trips := make([]int, 21)
	for i := range trips {
		before := r.proxy.RoundTrips()
		b.output(b.on(r.proxy.URL(), standardCall)...)
		trips[i] = r.proxy.RoundTrips() - before
	}
	slices.Sort(trips)
	b.report("Its round trips, with connecting", fmt.Sprintf("median; most %d", slices.Max(trips)), "%.0f", float64(trips[len(trips)/2]), atMost(6))

	r.proxy.Delay(farAway)
	t = race(3, b.call(b.on(r.proxy.URL(), standardCall)...), b.call(b.limited(r.proxy.Address(), 1000, time.Second)...))
	b.reportRatio("50 ms away, against the limiter", t[0], t[1], target{})

	// A long memory makes guard ask every question about the server.
	const remembered = "run --key %s --limit 100000/1h -- /bin/true"
	unchecked := redistest.WithOption(r.server.URL(), "check_durability", "false")
	t = race(b.rounds, b.call(b.on(r.server.URL(), fmt.Sprintf(remembered, "a"))...), b.call(b.on(unchecked, fmt.Sprintf(remembered, "b"))...))
	b.reportRatio("Checking the server's durability, against not", t[0], t[1], atMost(1.1))
}

func measureFullWindow(b *bench) {
	r := startRedis(0)
	defer r.close()
	b.output(b.on(r.server.URL(), windowCall)...)
	r.fillWindow()
	b.output(b.on(r.proxy.URL(), windowCall)...)
	b.report("Bytes moved by a call whose window holds "+grouped(fullWindow)+" starts", "both ways", "%.0f kB", float64(r.proxy.Bytes())/1000, target{})
}

func (b *bench) placeOn(r redis) place {
	return func(words string, more ...string) []string { return b.on(r.server.URL(), words, more...) }
}

// measureForeignKeys shares a server with another program.
func measureForeignKeys(b *bench) {
	const batch, fill = 50_000, "for i = ARGV[1], ARGV[2] do redis.call('SET', 'other:' .. i, '') end return 0"
	shared, own, count := startRedis(0), startRedis(0), b.size(1_000_000)
	defer shared.close()
	defer own.close()
	for done := 0; done < count; done += batch {
		_, err := shared.server.Do("EVAL", fill, "0", strconv.Itoa(done+1), strconv.Itoa(min(done+batch, count)))
		check(err)
	}
	b.compareKeyCalls(grouped(count)+" foreign keys", b.placeOn(shared), b.placeOn(own))
	most, slowest := 0, ""
	for _, listing := range []string{"status", "history", "jobs --all"} {
		before := shared.proxy.RoundTrips()
		b.output(b.on(shared.proxy.URL(), listing)...)
		if trips := shared.proxy.RoundTrips() - before; trips > most {
			most, slowest = trips, listing
		}
	}
	b.report("Round trips of a listing beside them", "most, for `"+slowest+"`", "%.0f", float64(most), atMost(500))
}

func measureOtherJobsOnRedis(b *bench) {
	crowded, empty, count := startRedis(0), startRedis(0), b.size(100_000)
	defer crowded.close()
	defer empty.close()
	crowded.copyJob(b.scheduleOn(crowded, "--in 1h -- /bin/true"), count-1, spacedBy(time.Second))
	b.compareKeyCalls(grouped(count)+" other jobs", b.placeOn(crowded), b.placeOn(empty))
}

func (b *bench) scheduleOn(r redis, words string, more ...string) (id string) {
	return strings.TrimSpace(b.output(b.on(r.server.URL(), "schedule -q --no-worker "+words, more...)...))
}

// measureDistantPause pauses a key that a loop beside the server keeps changing, as the further key of its calls.
func measureDistantPause(b *bench) {
	r := startRedis(farAway)
	defer r.close()
	busy := b.on(r.server.URL(), "run --key own --and-key k --concurrency unlimited --limit 100000/1h -- /bin/true")
	defer stop(b.start(append([]string{"sh", "-c", `date +%s%N >looping; while :; do "$@"; done`, "sh"}, busy...)...))
	awaitStamp(b.path("looping"))
	var longest time.Duration
	for range 5 {
		time.Sleep(200 * time.Millisecond)
		longest = max(longest, b.call(append([]string{"timeout", "20"}, b.on(r.proxy.URL(), "pause -q k --for 10ms")...)...)())
	}
	b.report("`pause` from 50 ms away, beside a busy loop", "longest of 5", "%.2f s", longest.Seconds(), atMost(1))
}

// measureCancel cancels runs of several ages, as a young one does not yet listen for it.
// Both sides go through the proxy, and the request travels by Redis alone.
func measureCancel(b *bench) {
	r := startRedis(farAway)
	defer r.close()
	const script = "trap 'date +%s%N >stopped; exit' TERM; date +%s%N >started; sleep 60 & wait"
	delayAt := func(age time.Duration) time.Duration {
		os.Remove(b.path("started"))
		os.Remove(b.path("stopped"))
		defer stop(b.start(b.on(r.proxy.URL(), "run --key k -c", script)...))
		time.Sleep(time.Until(awaitStamp(b.path("started")).Add(age)))
		began := time.Now()
		b.output(b.on(r.proxy.URL(), "cancel k")...)
		return awaitStamp(b.path("stopped")).Sub(began)
	}
	longest := max(delayAt(0), delayAt(500*time.Millisecond), delayAt(1500*time.Millisecond))
	b.report("From `cancel` to the command's TERM, both 50 ms away", "longest of 3", "%.2f s", longest.Seconds(), atMost(1))
}

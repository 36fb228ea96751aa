package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"guard/internal/state/redisstore"
	"guard/internal/testkit/redistest"
	"guard/internal/window"
)

// farAway is the round trip to a server in another region.
const farAway = 50 * time.Millisecond

// redis is a new server, with a proxy that puts it at a distance and a store that goes to it directly.
type redis struct {
	server *redistest.Server
	proxy  *redistest.Proxy
	store  *redisstore.Store
}

func startRedis(distance time.Duration) redis {
	server, err := redistest.StartServer(redistest.Options{})
	check(err)
	proxy, err := redistest.StartProxy(server)
	check(err)
	proxy.Delay(distance)
	store, err := redisstore.New(redisstore.Options{URL: server.URL()})
	check(err)
	return redis{server, proxy, store}
}

func (r redis) close() {
	r.store.Close()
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
	reportRatio("The call on loopback Redis, against files", t[0], t[1], atMost(1.5))
	reportRatio("The same, against a limiter that decides in one Lua script", t[0], t[2], target{})

	trips := make([]int, 21)
	for i := range trips {
		before := r.proxy.RoundTrips()
		b.output(b.on(r.proxy.URL(), standardCall)...)
		trips[i] = r.proxy.RoundTrips() - before
	}
	slices.Sort(trips)
	report("Round trips in that call, with connecting", fmt.Sprintf("median; most %d", slices.Max(trips)), "%.0f", float64(trips[len(trips)/2]), atMost(6))

	r.proxy.Delay(farAway)
	t = race(3, b.call(b.on(r.proxy.URL(), standardCall)...), b.call(b.limited(r.proxy.Address(), 1000, time.Second)...))
	reportRatio("The call 50 ms away, against that limiter", t[0], t[1], target{})
}

func measureFullWindow(b *bench) {
	kilobytes := func(b *bench) float64 {
		r := startRedis(0)
		defer r.close()
		b.output(b.on(r.server.URL(), windowCall)...)
		record := get(r.store, "k")
		record.Starts = recentStarts(window.MaxExact - 1)
		put(r.store, record, true, nil)
		b.output(b.on(r.proxy.URL(), windowCall)...)
		return float64(r.proxy.Bytes()) / 1000
	}
	before := b.ofBaseline(func(b *bench) string { return fmt.Sprintf("%.0f kB", kilobytes(b)) })
	report("Bytes moved, both ways, by a call whose window holds 99,999 starts", before, "%.0f kB", kilobytes(b), target{})
}

func measureNearRacers(b *bench) {
	for _, distance := range []time.Duration{0, 5 * time.Millisecond} {
		for _, quota := range []int{10, racers} {
			c := b.raceFor(quota, distance)
			goal := target{fmt.Sprintf("= %d, and none failed", quota), func(admitted float64) bool { return admitted == float64(quota) && c.failed == 0 }}
			report(fmt.Sprintf("100 racers for a quota of %d, with %d ms added to each round trip", quota, distance.Milliseconds()),
				fmt.Sprintf("%s; %d failed", short(c.took), c.failed), "%.0f admitted", float64(c.admitted), goal)
		}
	}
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
	report("From starting `guard cancel` to the command's TERM, both 50 ms from Redis", "the longest of 3", "%.2f s", longest.Seconds(), atMost(1))
}

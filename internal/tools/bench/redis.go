package main

import (
	"fmt"
	"slices"
	"time"

	"guard/internal/testkit/redistest"
)

func measureRedis(b *bench) {
	server, err := redistest.StartServer(redistest.Options{})
	check(err)
	defer server.Close()
	proxy, err := redistest.StartProxy(server)
	check(err)
	defer proxy.Close()
	on := func(url, call string) []string { return slices.Insert(b.in("files", call), 2, "--redis", url) }

	t := race(b.rounds, b.call(on(server.URL(), standardCall)...), b.call(b.in("files", standardCall)...))
	reportRatio("The call on loopback Redis, against files", t[0], t[1], atMost(1.5))

	trips := make([]int, 21)
	for i := range trips {
		before := proxy.RoundTrips()
		b.output(on(proxy.URL(), standardCall)...)
		trips[i] = proxy.RoundTrips() - before
	}
	slices.Sort(trips)
	report("Round trips in that call, with connecting", fmt.Sprintf("median; most %d", slices.Max(trips)), "%.0f", float64(trips[len(trips)/2]), atMost(6))

	const racers = 100
	for _, delay := range []time.Duration{0, 5 * time.Millisecond} {
		proxy.Delay(delay)
		for _, quota := range []int{10, racers} {
			call := fmt.Sprintf("run --key race-%d-%d --concurrency unlimited --limit %d/1h -- /bin/true", delay, quota, quota)
			took, statuses := b.together(racers, on(proxy.URL(), call)...)
			failed := racers - statuses[0] - statuses[75]
			goal := target{fmt.Sprintf("= %d, and none failed", quota), func(admitted float64) bool { return admitted == float64(quota) && failed == 0 }}
			report(fmt.Sprintf("100 racers for a quota of %d, with %d ms added to each round trip", quota, delay.Milliseconds()),
				fmt.Sprintf("%s; %d failed", short(took), failed), "%.0f admitted", float64(statuses[0]), goal)
		}
	}
}

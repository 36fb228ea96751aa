package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

func measureLine(b *bench) {
	crowd := func(count int, args ...string) turn {
		return func() time.Duration {
			took, statuses := b.together(count, args...)
			if statuses[0] != count {
				check(fmt.Errorf("%q: not all succeeded: %v", args, statuses))
			}
			return took
		}
	}
	const waiter = "run --key k --wait forever -- sleep 0.005"
	contenders := []turn{crowd(200, b.in("line", waiter)...), crowd(200, "flock", b.path("lock"), "sleep", "0.005")}
	if b.baseline != nil {
		contenders = append(contenders, crowd(200, b.baseline.in("line", waiter)...))
	}
	t := race(5, contenders...)
	reportRatio("200 waiters on one key, 5 ms each, against flock", t[0], t[1], atMost(1.7))
	b.reportAgainstBaseline("The same, against guard 0.1", t, target{})
	reportRatio("2,000 waiters against 200", crowd(2000, b.in("line", waiter)...)(), t[0], atMost(15))
}

func measurePacing(b *bench) {
	const calls = 300
	xargs := b.command(append([]string{"xargs", "-P8", "-I{}"},
		b.in("paced", "run --key k --rate 20/s --concurrency 8 --wait forever -c", "date +%s%N >>paced.log")...)...)
	xargs.Stdin = strings.NewReader(strings.Repeat("x\n", calls))
	check(xargs.Run())
	started := stamps(b.path("paced.log"))
	span := started[calls-1].Sub(started[0])
	report("`xargs -P8` paced by `--rate 20/s --wait forever`", strconv.Itoa(calls)+" calls in "+short(span), "%.2f/s", (calls-1)/span.Seconds(), atLeast(19.4))
	report("The busiest second, by the commands' own stamps", "starts", "%.0f", busiestSecond(started), target{})

	var history []struct{ At time.Time }
	check(json.Unmarshal([]byte(b.output(b.in("paced", "history k --json")...)), &history))
	admitted := make([]time.Time, len(history))
	for i, entry := range history {
		admitted[i] = entry.At
	}
	report("The busiest second, by admission", "starts", "%.0f", busiestSecond(admitted), atMost(20))
}

func busiestSecond(sorted []time.Time) float64 {
	most, first := 0, 0
	for last, at := range sorted {
		for at.Sub(sorted[first]) >= time.Second {
			first++
		}
		most = max(most, last-first+1)
	}
	return float64(most)
}

package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
)

const waiter = "run --key k --wait forever -- sleep 0.005"

// allAtOnce is a turn of many callers, all of whom must succeed.
func (b *bench) allAtOnce(count int, args ...string) turn {
	return func() time.Duration {
		took, statuses := b.together(count, args...)
		if statuses[0] != count {
			check(fmt.Errorf("%q: not all succeeded: %v", args, statuses))
		}
		return took
	}
}

func measureLine(b *bench) {
	count := b.size(200)
	contenders := []turn{b.allAtOnce(count, b.in("line", waiter)...), b.allAtOnce(count, "flock", b.path("lock"), "sleep", "0.005")}
	if b.baseline != nil {
		contenders = append(contenders, b.allAtOnce(count, b.baseline.in("line", waiter)...))
	}
	t := race(5, contenders...)
	b.reportRatio(grouped(count)+" waiters on one key, 5 ms each, against flock", t[0], t[1], atMost(1.6))
	b.reportAgainstBaseline("Against guard 0.2", t, target{})
}

func measureLongLine(b *bench) {
	many, few := b.size(2000), b.size(200)
	shortLine := race(3, b.allAtOnce(few, b.in("line", waiter)...))[0]
	b.reportRatio(grouped(many)+" waiters, against "+grouped(few), b.allAtOnce(many, b.in("line", waiter)...)(), shortLine, atMost(15))
}

func measurePacing(b *bench) {
	calls := max(b.size(300), 30)
	xargs := b.command(append([]string{"xargs", "-P8", "-I{}"},
		b.in("paced", "run --key k --rate 20/s --concurrency 8 --wait forever -c", "date +%s%N >>paced.log")...)...)
	xargs.Stdin = strings.NewReader(strings.Repeat("x\n", calls))
	check(xargs.Run())
	started := stamps(b.path("paced.log"))
	span := started[calls-1].Sub(started[0])
	b.report("`xargs -P8` paced by `--rate 20/s --wait forever`", strconv.Itoa(calls)+" calls in "+short(span), "%.2f/s", float64(calls-1)/span.Seconds(), atLeast(19.4))

	var history []struct{ At time.Time }
	check(json.Unmarshal([]byte(b.output(b.in("paced", "history k --json")...)), &history))
	admitted := make([]time.Time, len(history))
	for i, entry := range history {
		admitted[i] = entry.At
	}
	b.report("Its busiest second", "starts", "%.0f", busiestSecond(admitted), atMost(20))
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

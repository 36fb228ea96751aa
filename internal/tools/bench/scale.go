package main

import (
	"time"
)

const windowCall = "run --key k --limit 100000/1d -- /bin/true"

func measureWindow(b *bench) {
	t := race(b.share(4), b.windowTurn(0), b.windowTurn(3000), b.windowTurn(fullWindow))
	b.reportRatio("`--limit 100000/1d` holding 3,000 starts, against none", t[1], t[0], atMost(1.3))
	b.reportRatio("Holding "+grouped(fullWindow), t[2], t[0], atMost(4))
}

func measureManyKeys(b *bench) {
	keys := b.size(100_000)
	b.seedKeys("crowded", keys)
	b.seedHistory("history")
	t := race(b.rounds, b.call(b.in("empty", standardCall)...), b.call(b.in("crowded", standardCall)...), b.call(b.in("history", standardCall)...))
	b.reportRatio("The call with a full history, against none", t[2], t[0], atMost(1.2))
	b.reportRatio("With "+grouped(keys)+" other keys, against none", t[1], t[0], atMost(1.2))
	for _, listing := range []string{"status --json", "metrics", "history --since 1d", "status item:*", "history --timeline"} {
		began := time.Now()
		peak := b.peakMB(0, b.in("crowded", listing)...)
		b.report("`"+listing+"` on them", short(time.Since(began)), "%.1f MB", peak, atMost(100))
	}
}

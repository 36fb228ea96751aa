package main

import (
	"fmt"
	"strings"
	"time"
)

// place makes a guard command line on one store.
type place func(words string, more ...string) []string

// compareKeyCalls times the calls that should read only one key's jobs, in a crowded store and in an empty one.
func (b *bench) compareKeyCalls(crowd string, crowded, empty place) {
	const later = "schedule -q --no-worker --in 1d --key %s -- /bin/true"
	turns := func(at place) []turn {
		b.output(at(fmt.Sprintf(later, "listed"))...)
		b.output(at("run --key awaited -- /bin/true")...)
		cancel := func() time.Duration {
			b.output(at(fmt.Sprintf(later, "cancelled"))...)
			return b.call(at("cancel cancelled")...)()
		}
		return []turn{cancel, b.call(at("wait awaited")...), b.call(at("jobs listed")...)}
	}
	t := race(b.share(6), append(turns(crowded), turns(empty)...)...)
	for i, work := range []string{"`cancel KEY` beside " + crowd + ", against none", "`wait KEY` beside them", "`jobs KEY` beside them"} {
		b.reportRatio(work, t[i], t[i+len(t)/2], atMost(1.5))
	}
}

// measureChain cancels a job for which all the others wait, each for the one before.
func measureChain(b *bench) {
	const job = "--no-worker --in 1d --key k "
	count := b.size(2000)
	b.seedJobs("unchained", count, job, alike)
	head := b.schedule("chained", job+"-- /bin/true")
	for i, id := 1, head; i < count; i++ {
		id = b.schedule("chained", job+"--after "+id+" -- /bin/true")
	}
	cancel := func(dir, target string) turn {
		return func() time.Duration {
			took := b.call(b.in(dir, "cancel", target)...)()
			if left := strings.Count(b.output(b.in(dir, "jobs --json")...), `"pending"`); left > 0 {
				check(fmt.Errorf("cancel left %d jobs pending in %s", left, dir))
			}
			return took
		}
	}
	t := race(1, cancel("chained", head), cancel("unchained", "k"))
	b.reportRatio("Cancelling a chain of "+grouped(count)+", against as many plain jobs", t[0], t[1], atMost(3))
}

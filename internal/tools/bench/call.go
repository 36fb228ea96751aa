package main

import (
	"os/exec"
	"slices"
	"strings"
)

// standardCall is the call that the headline figure is about.
const standardCall = "run --key k --limit 1000/1s --timeout 60s -- /bin/true"

func measureCall(b *bench) {
	flock := []string{"flock", "-n", b.path("lock"), "/bin/true"}
	flockTimeout := []string{"flock", "-n", b.path("lock"), "timeout", "60", "/bin/true"}
	refused := b.in("refusal", "run --key k --cooldown 1h -- /bin/true")
	b.output(refused...)
	// flock loads a locale if one is set, as it is in a terminal and under Debian's cron.
	noLocale := func(args []string) turn {
		return timed(0, func() *exec.Cmd {
			cmd := b.command(args...)
			cmd.Env = slices.DeleteFunc(cmd.Env, func(entry string) bool { return strings.HasPrefix(entry, "LANG=") })
			return cmd
		})
	}
	t := race(b.rounds,
		b.call(b.in("call", standardCall)...),
		b.call(flock...),
		b.call(flockTimeout...),
		timed(75, func() *exec.Cmd { return b.command(refused...) }),
		b.call(b.in("synced", "run --key k --limit 1000/1h -- /bin/true")...),
		noLocale(b.in("call", standardCall)),
		noLocale(flock),
	)
	reportRatio("`guard "+standardCall+"` against `flock -n FILE /bin/true`", t[0], t[1], atMost(2.3))
	reportRatio("The same, with no locale for flock to load", t[5], t[6], target{})
	reportRatio("The same, against flock + timeout", t[0], t[2], target{})
	reportRatio("A key with a long memory, which is synced to disk, against flock", t[4], t[1], target{})
	reportRatio("A refusal against a run", t[3], t[0], atMost(1))

	t = race(max(b.rounds/10, 1),
		b.call(b.in("call", "run --key k --timeout 60s --output-on-failure -- /bin/true")...),
		b.call(append([]string{"chronic"}, flockTimeout...)...),
		b.call(b.in("call", "run --key k --concurrency 4 --wait forever -- /bin/true")...),
		b.call("sem", "--will-cite", "--fg", "--id", "k", "-j", "4", "/bin/true"),
	)
	reportRatio("`--output-on-failure` against chronic + flock + timeout", t[0], t[1], target{})
	reportRatio("`--concurrency 4` against GNU sem", t[2], t[3], target{})

	reportMB("One call", b.peakMB(b.in("call", standardCall)...), atMost(10))
	reportMB("`--output-on-failure` holding and showing 1 GB",
		b.peakMB(b.in("call", "run --output-on-failure -c", "head -c 1000000000 /dev/zero; exit 1")...), atMost(15))
}

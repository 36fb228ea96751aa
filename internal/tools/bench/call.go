package main

import (
	"os/exec"
	"slices"
	"strings"
)

// standardCall is the call that the headline figure is about.
const standardCall = "run --key k --limit 1000/1s --timeout 60s -- /bin/true"

func (b *bench) flock(command ...string) []string {
	return append([]string{"flock", "-n", b.path("lock")}, command...)
}

func measureCall(b *bench) {
	refused := b.in("refusal", "run --key k --cooldown 1h -- /bin/true")
	b.output(refused...)
	// flock loads a locale if one is set, as it is in a terminal and under Debian's cron.
	noLocale := timed(0, func() *exec.Cmd {
		cmd := b.command(b.flock("/bin/true")...)
		cmd.Env = slices.DeleteFunc(cmd.Env, func(entry string) bool { return strings.HasPrefix(entry, "LANG=") })
		return cmd
	})
	contenders := []turn{
		b.call(b.in("call", standardCall)...),
		b.call(b.floor, "/bin/true"),
		b.call(b.flock("/bin/true")...),
		noLocale,
		b.call(b.flock("timeout", "60", "/bin/true")...),
		b.call(b.in("synced", "run --key k --limit 1000/1h -- /bin/true")...),
		timed(75, func() *exec.Cmd { return b.command(refused...) }),
	}
	if b.baseline != nil {
		contenders = append(contenders, b.call(b.baseline.in("call", standardCall)...))
	}
	t := race(b.rounds, contenders...)
	b.reportAgainstBaseline("`guard "+standardCall+"` against guard 0.1", t, atMost(1.2))
	reportMB("The same", b.peakMB(0, b.in("call", standardCall)...), atMost(10))
	reportRatio("The same, against the floor: a Go program that only forks, waits and forwards signals", t[0], t[1], target{})
	reportRatio("The same, against `flock -n FILE /bin/true`", t[0], t[2], target{})
	reportRatio("The same, with no locale for flock to load", t[0], t[3], target{})
	reportRatio("The same, against flock + timeout", t[0], t[4], target{})
	reportRatio("A key with a long memory, which is synced to disk, against flock", t[5], t[2], target{})
	reportRatio("A refusal against a run", t[6], t[0], atMost(1))
}

func measureWrappers(b *bench) {
	t := race(max(b.rounds/20, 1),
		b.call(b.in("call", "run --key k --timeout 60s --output-on-failure -- /bin/true")...),
		b.call(append([]string{"chronic"}, b.flock("timeout", "60", "/bin/true")...)...),
		b.call(b.in("call", "run --key k --concurrency 4 --wait forever -- /bin/true")...),
		b.call("sem", "--will-cite", "--fg", "--id", "k", "-j", "4", "/bin/true"),
	)
	reportRatio("`--output-on-failure` against chronic + flock + timeout", t[0], t[1], target{})
	reportRatio("`--concurrency 4` against GNU sem", t[2], t[3], target{})
}

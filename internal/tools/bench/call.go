package main

import (
	"os/exec"
)

// standardCall is the call that the headline figure is about.
const standardCall = "run --key k --limit 1000/1s --timeout 60s -- /bin/true"

func (b *bench) flock(command ...string) []string {
	return append([]string{"flock", "-n", b.path("lock")}, command...)
}

func measureCall(b *bench) {
	refused := b.in("refusal", "run --key k --cooldown 1h -- /bin/true")
	b.output(refused...)
	contenders := []turn{
		b.call(b.in("call", standardCall)...),
		b.call(b.floor, "/bin/true"),
		b.call(b.flock("/bin/true")...),
		b.call(b.flock("timeout", "60", "/bin/true")...),
		b.call(b.in("synced", "run --key k --limit 1000/1h -- /bin/true")...),
		timed(75, func() *exec.Cmd { return b.command(refused...) }),
	}
	if b.baseline != nil {
		contenders = append(contenders, b.call(b.baseline.in("call", standardCall)...))
	}
	t := race(b.rounds, contenders...)
	b.reportAgainstBaseline("The call, against guard 0.2", t, atMost(1.05))
	b.reportRatio("Against the floor", t[0], t[1], target{})
	b.reportRatio("Against `flock -n`", t[0], t[2], target{})
	b.reportRatio("Against flock + timeout", t[0], t[3], target{})
	b.reportMB("Its memory", b.peakMB(0, b.in("call", standardCall)...), atMost(10))
	b.reportRatio("With `--limit 1000/1h`, which is synced, against flock", t[4], t[2], target{})
	b.reportRatio("A refusal, against a run", t[5], t[0], atMost(1))
}

// measureResume asks for a batch's item that is finished, as the recipe does, and for the same with no --skip-on.
func measureResume(b *bench) {
	const item, rest = "run --key item --once-per forever ", "--and-key api --limit 50/1s -- /bin/true"
	skipped, refused := b.in("skipped", item+"--skip-on period --wait forever "+rest), b.in("refused", item+rest)
	b.output(skipped...)
	b.output(refused...)
	t := race(b.rounds, b.call(skipped...), timed(75, func() *exec.Cmd { return b.command(refused...) }))
	b.reportRatio("Resuming past a finished item, against a refusal", t[0], t[1], noMore())
}

// measureLookForJobs gives one store a queue, in which each call looks for a due job that has no worker.
// It takes more rounds than most, as its target is close to the noise.
func measureLookForJobs(b *bench) {
	b.schedule("with-queue", "--no-worker --in 1d -- /bin/true")
	t := race(3*b.rounds, b.call(b.in("with-queue", standardCall)...), b.call(b.in("no-queue", standardCall)...))
	b.reportRatio("The call beside a pending job, against none", t[0], t[1], atMost(1.02))
}

func measureWrappers(b *bench) {
	t := race(b.share(20),
		b.call(b.in("call", "run --key k --timeout 60s --output-on-failure -- /bin/true")...),
		b.call(append([]string{"chronic"}, b.flock("timeout", "60", "/bin/true")...)...),
		b.call(b.in("call", "run --key k --concurrency 4 --wait forever -- /bin/true")...),
		b.call("sem", "--will-cite", "--fg", "--id", "k", "-j", "4", "/bin/true"),
	)
	b.reportRatio("`--output-on-failure` against chronic + flock + timeout", t[0], t[1], target{})
	b.reportRatio("`--concurrency 4` against GNU sem", t[2], t[3], target{})
}

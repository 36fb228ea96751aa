package main

import (
	"fmt"
	"net"
	"os"
	"strings"
	"time"
)

// noMore is the target of work that should cost nothing extra. Medians of equal work differ by a few percent.
func noMore() target { return atMost(1.05) }

func measureRules(b *bench) {
	const costly = "run --key k --limit 1000000000000/1s --cost %d -- /bin/true"
	t := race(b.rounds,
		b.call(b.in("two", "run --key a --limit 1000/1s --and-key b --limit 1000/1s -- /bin/true")...),
		b.call(b.in("one", "run --key a --limit 1000/1s -- /bin/true")...),
		b.call(b.in("dear", fmt.Sprintf(costly, 1_000_000))...),
		b.call(b.in("cheap", fmt.Sprintf(costly, 1))...),
	)
	reportRatio("A call on two keys, against one", t[0], t[1], atMost(1.3))
	reportRatio("`--cost 1000000` against `--cost 1`", t[2], t[3], noMore())
}

func measureSettings(b *bench) {
	var settings strings.Builder
	for i := range 100 {
		fmt.Fprintf(&settings, "[keys.k%d]\ncommand = [\"/bin/true\"]\nlimit = [\"1000/1s\"]\ntimeout = \"60s\"\n\n", i)
	}
	file := b.path("config.toml")
	check(os.WriteFile(file, []byte(settings.String()), 0o600))
	t := race(b.rounds, b.call(b.in("configured", "run --key k50 --config", file)...), b.call(b.in("flags", standardCall)...))
	reportRatio("A call from a settings file of 100 keys, against the same by flags", t[0], t[1], atMost(1.25))
}

func measureSilentMonitor(b *bench) {
	// The kernel accepts connections for a listener, and nobody ever reads them.
	monitor, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	defer monitor.Close()
	var pingedHolds, plainHolds []time.Duration
	untilStart := func(flags string, holds *[]time.Duration) turn {
		return func() time.Duration {
			cmd := b.command(b.in("ping", "run --key k "+flags+" -- /bin/echo")...)
			stdout, err := cmd.StdoutPipe()
			check(err)
			began := time.Now()
			check(cmd.Start())
			defer func() {
				// A call would go on trying its monitor for half a minute.
				_ = cmd.Process.Kill()
				_ = cmd.Wait()
			}()
			_, err = stdout.Read(make([]byte, 1))
			check(err)
			took := time.Since(began)
			*holds = append(*holds, b.call(b.in("ping", "run --key k --wait forever -- /bin/true")...)())
			return took
		}
	}
	t := race(max(b.rounds/2, 1), untilStart("--ping http://"+monitor.Addr().String()+"/check", &pingedHolds), untilStart("", &plainHolds))
	reportRatio("`--ping` to a silent monitor, against none: until the command starts", t[0], t[1], noMore())
	reportRatio("The same: from then until the next caller has run", percentile(pingedHolds, 50), percentile(plainHolds, 50), noMore())
}

func measureOutput(b *bench) {
	const gigabyte = "head -c 1000000000 /dev/zero"
	logged := b.in("output", "run --key k --log -c", gigabyte)
	t := race(3, b.call(logged...), b.call("sh", "-c", gigabyte+" | tee /dev/null"))
	reportRatio("`--log` passing 1 GB, against a pipe to `tee /dev/null`", t[0], t[1], atMost(2))
	reportMB("The same", b.peakMB(0, logged...), atMost(15))
	reportMB("`--output-on-failure` holding and showing 1 GB",
		b.peakMB(1, b.in("output", "run --output-on-failure -c", gigabyte+"; exit 1")...), atMost(15))
}

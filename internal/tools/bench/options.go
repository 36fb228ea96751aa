package main

import (
	"fmt"
	"net"
	"os"
	"time"
)

func measureRules(b *bench) {
	const costly = "run --key k --limit 1000000000000/1s --cost %d -- /bin/true"
	t := race(b.rounds,
		b.call(b.in("two", "run --key a --limit 1000/1s --and-key b --limit 1000/1s -- /bin/true")...),
		b.call(b.in("one", "run --key a --limit 1000/1s -- /bin/true")...),
		b.call(b.in("dear", fmt.Sprintf(costly, 1_000_000))...),
		b.call(b.in("cheap", fmt.Sprintf(costly, 1))...),
	)
	b.reportRatio("A call on two keys, against one", t[0], t[1], atMost(1.3))
	b.reportRatio("`--cost 1000000` against `--cost 1`", t[2], t[3], noMore())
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
	t := race(b.share(2), untilStart("--ping http://"+monitor.Addr().String()+"/check", &pingedHolds), untilStart("", &plainHolds))
	b.reportRatio("`--ping` to a silent monitor, against none: until the command starts", t[0], t[1], noMore())
	b.reportRatio("From then until the next caller has run", percentile(pingedHolds, 50), percentile(plainHolds, 50), noMore())
}

// flood is a command that prints a gigabyte, and its size in words.
func (b *bench) flood() (command, size string) {
	megabytes := b.size(1000)
	return fmt.Sprintf("head -c %d000000 /dev/zero", megabytes), grouped(megabytes) + " MB"
}

func measureOutput(b *bench) {
	flood, size := b.flood()
	logged := b.in("output", "run --key k --log -c", flood)
	t := race(3, b.call(logged...), b.call("sh", "-c", flood+" | tee /dev/null"))
	b.reportRatio(size+" through `--log`, against `tee /dev/null`", t[0], t[1], atMost(2))
	b.reportMB("Its memory", b.peakMB(0, logged...), atMost(15))
	b.reportMB(size+" through `--output-on-failure`", b.peakMB(1, b.in("output", "run --output-on-failure -c", flood+"; exit 1")...), atMost(15))
}

// measureRetry sends stdout to a file, which may get only the last attempt's output.
func measureRetry(b *bench) {
	flood, size := b.flood()
	dump := b.path("dump")
	intoFile := func(flags string) []string {
		return append([]string{"sh", "-c", `exec "$@" >dump`, "sh"}, b.in("output", "run --key k "+flags+" -c", flood)...)
	}
	// Each turn removes its file, so that the next does not pay for emptying it.
	tidy := func(call turn) turn {
		return func() time.Duration {
			defer os.Remove(dump)
			took := call()
			info, err := os.Stat(dump)
			check(err)
			if info.Size() != int64(b.size(1000))*1e6 {
				check(fmt.Errorf("the file has %d bytes of %s", info.Size(), size))
			}
			return took
		}
	}
	t := race(5, tidy(b.call(intoFile("--retry 2")...)), tidy(b.call(intoFile("")...)))
	b.reportRatio(size+" through `--retry` into a file, against without", t[0], t[1], atMost(2))
	defer os.Remove(dump)
	b.reportMB("Its memory", b.peakMB(0, intoFile("--retry 2")...), atMost(15))
}

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"guard/internal/testkit/redistest"
)

const queueSecret = "bench"

// bench is the binary under test, a scratch directory, and the sizes of the work.
type bench struct {
	guard, dir     string
	rounds, shrink int
	// table is what has been printed of the section under way.
	table string
	// floor and limiter are the programs of those names.
	floor, limiter string
	// baseline is the same for guard 0.2, with a directory of its own. It is nil if that was not built.
	baseline *bench
}

// size is a large number of keys, jobs or bytes, made smaller for a trial.
func (b *bench) size(full int) int { return max(full/b.shrink, 1) }

func (b *bench) path(name string) string { return filepath.Join(b.dir, name) }

// command runs without a terminal, as under cron, and in the same environment on every machine.
func (b *bench) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.SysProcAttr = b.dir, &syscall.SysProcAttr{Setsid: true}
	cmd.Env = []string{
		"PATH=/usr/bin:/bin", "LANG=C.UTF-8", "HOME=" + b.dir, "TMPDIR=" + b.dir,
		"NQDIR=" + b.path("nq"), "TS_SOCKET=" + b.path("tsp"),
		// An empty GUARD_CONFIG keeps the machine's settings files out.
		"GUARD_CONFIG=", "GUARD_QUEUE_SECRET=" + queueSecret,
	}
	return cmd
}

// in is a guard command line on a state directory of its own.
func (b *bench) in(state, words string, more ...string) []string {
	return slices.Concat([]string{b.guard}, strings.Fields(words)[:1], []string{"--state-dir", b.path(state)}, strings.Fields(words)[1:], more)
}

// on is a guard command line on Redis.
func (b *bench) on(url, words string, more ...string) []string {
	return slices.Insert(b.in("files", words, more...), 2, "--redis", url)
}

func (b *bench) output(args ...string) string {
	output, err := b.command(args...).CombinedOutput()
	if err != nil {
		check(fmt.Errorf("%q: %w: %s", args, err, output))
	}
	return string(output)
}

// turn does one piece of work, and returns how long the part that counts took.
type turn func() time.Duration

// timed is a turn that fails the benchmark unless the command exits as expected.
func timed(status int, prepare func() *exec.Cmd) turn {
	return func() time.Duration {
		cmd := prepare()
		began := time.Now()
		err := cmd.Run()
		took := time.Since(began)
		if cmd.ProcessState.ExitCode() != status {
			check(errors.Join(fmt.Errorf("%q did not exit %d", cmd.Args, status), err))
		}
		return took
	}
}

func (b *bench) call(args ...string) turn {
	return timed(0, func() *exec.Cmd { return b.command(args...) })
}

// without is a call whose environment lacks one variable.
func (b *bench) without(variable string, args ...string) turn {
	return timed(0, func() *exec.Cmd {
		cmd := b.command(args...)
		cmd.Env = slices.DeleteFunc(cmd.Env, func(entry string) bool { return strings.HasPrefix(entry, variable+"=") })
		return cmd
	})
}

// race gives each contender its turns, interleaved, and returns their medians. A tenth more warm up first.
func race(rounds int, contenders ...turn) []time.Duration {
	// Seeding leaves dirty pages, whose writing would fall in the measurement.
	check(exec.Command("sync").Run())
	times := make([][]time.Duration, len(contenders))
	for round := -rounds / 10; round < rounds; round++ {
		for _, i := range rand.Perm(len(contenders)) {
			if took := contenders[i](); round >= 0 {
				times[i] = append(times[i], took)
			}
		}
	}
	medians := make([]time.Duration, len(contenders))
	for i := range times {
		medians[i] = percentile(times[i], 50)
	}
	return medians
}

// share is a part of the rounds, for work that is slow.
func (b *bench) share(divisor int) int { return max(b.rounds/divisor, 1) }

func percentile(times []time.Duration, p int) time.Duration {
	return slices.Sorted(slices.Values(times))[(len(times)*p+99)/100-1]
}

// start runs a command in the background. The caller must wait for it, or stop it.
func (b *bench) start(args ...string) *exec.Cmd {
	cmd := b.command(args...)
	check(cmd.Start())
	return cmd
}

// stop sends TERM to commands that may have ended already, and counts their exit statuses.
func stop(started ...*exec.Cmd) map[int]int {
	for _, cmd := range started {
		_ = cmd.Process.Signal(syscall.SIGTERM)
	}
	return awaitAll(started)
}

func awaitAll(started []*exec.Cmd) map[int]int {
	statuses := map[int]int{}
	for _, cmd := range started {
		_ = cmd.Wait()
		statuses[cmd.ProcessState.ExitCode()]++
	}
	return statuses
}

func (b *bench) startMany(count int, args ...string) []*exec.Cmd {
	started := make([]*exec.Cmd, count)
	for i := range started {
		started[i] = b.start(args...)
	}
	return started
}

// together starts many copies of a command at once, and counts their exit statuses.
func (b *bench) together(count int, args ...string) (took time.Duration, statuses map[int]int) {
	began := time.Now()
	statuses = awaitAll(b.startMany(count, args...))
	return time.Since(began), statuses
}

// awaitStamp returns the first time that a command writes to a file.
func awaitStamp(path string) time.Time {
	check(redistest.Await(path+" is written", func() bool {
		info, err := os.Stat(path)
		return err == nil && info.Size() > 0
	}))
	return stamps(path)[0]
}

// peakMB asks GNU time, since a child of this process would inherit this process's own peak.
func (b *bench) peakMB(status int, args ...string) float64 {
	report := b.path("peak")
	args = slices.Concat([]string{"/usr/bin/time", "-q", "-f", "%M", "-o", report}, args)
	timed(status, func() *exec.Cmd { return b.command(args...) })()
	return numberIn(readFile(report)) * 1024 / 1e6
}

func writeFile(path, content string) string {
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	check(os.WriteFile(path, []byte(content), 0o600))
	return path
}

func readFile(path string) string {
	data, err := os.ReadFile(path)
	check(err)
	return string(data)
}

// numberIn reads the first word of some text.
func numberIn(text string) float64 {
	word, _, _ := strings.Cut(strings.TrimSpace(text), " ")
	number, err := strconv.ParseFloat(word, 64)
	check(err)
	return number
}

// stamps reads a file of "date +%s%N" lines.
func stamps(path string) []time.Time {
	var times []time.Time
	for word := range strings.FieldsSeq(readFile(path)) {
		nanoseconds, err := strconv.ParseInt(word, 10, 64)
		check(err)
		times = append(times, time.Unix(0, nanoseconds))
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

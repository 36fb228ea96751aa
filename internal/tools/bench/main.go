// Bench measures a guard binary beside the tools that it replaces, and prints Markdown tables.
// Contenders take turns in shuffled order, and are compared by their medians within one run.
//
// "make bench" builds it, with the programs that it looks for beside itself: floor, limiter, and
// baseline, which is guard 0.1. Without a baseline, the comparisons with it are skipped.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

type measurement func(*bench)

type section struct {
	name, title  string
	measurements []measurement
}

func sections() []section {
	return []section{
		{"call", "One call", []measurement{measureCall, measureWrappers}},
		{"options", "What options add", []measurement{measureRules, measureSettings, measureSilentMonitor, measureOutput}},
		{"scale", "As state grows", []measurement{measureScale}},
		{"line", "Waiting and pacing", []measurement{measureLine, measurePacing}},
		{"queue", "Delayed jobs", []measurement{measureLateness, measureDependants, measureDrain, measureSubmission}},
		{"idle", "Long queues", []measurement{measureLongQueues}},
		{"redis", "Redis", []measurement{measureRedisCall, measureFullWindow, measureNearRacers, measureCancel}},
		{"crowd", "Crowds on a distant Redis", []measurement{measureShortWaits, measureTerm, measureFarRacers, measureBacklog}},
	}
}

func main() {
	var names []string
	for _, s := range sections() {
		names = append(names, s.name)
	}
	b := &bench{}
	flag.StringVar(&b.guard, "guard", "./guard", "the binary to measure")
	flag.IntVar(&b.rounds, "rounds", 300, "turns for each contender, where a turn is one call")
	flag.IntVar(&b.keys, "keys", 100_000, "other keys in the crowded state directory")
	flag.IntVar(&b.jobs, "jobs", 100_000, "pending jobs in the long queue; a tenth as many wait on --after")
	withBaseline := flag.Bool("baseline", true, "measure guard 0.1 too, if it was built")
	only := flag.String("only", strings.Join(names, ","), "sections to run")
	flag.Parse()
	if err := attempt(func() { b.runSections(strings.Split(*only, ","), *withBaseline) }); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) runSections(only []string, withBaseline bool) {
	chosen := slices.DeleteFunc(sections(), func(s section) bool { return !slices.Contains(only, s.name) })
	if len(chosen) < len(only) {
		check(fmt.Errorf("-only %s names an unknown section", strings.Join(only, ",")))
	}
	// State belongs on a disk, and /tmp is often memory.
	dir, err := os.MkdirTemp("/var/tmp", "guard-bench-")
	check(err)
	defer os.RemoveAll(dir)
	b.prepare(dir, withBaseline)
	fmt.Printf("%s on %s/%s, %d cores\n", strings.TrimSpace(b.output(b.guard, "--version")), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())

	// A measurement that fails does not cost the run its other rows.
	var failures []error
	for _, s := range chosen {
		began := time.Now()
		fmt.Printf("\n## %s\n\n| Work | Measured | Result | Target |\n|---|---|---|---|\n", s.title)
		for _, measure := range s.measurements {
			if err := attempt(func() { measure(b) }); err != nil {
				fmt.Printf("| A measurement **failed** | %q | | |\n", err)
				failures = append(failures, err)
			}
		}
		fmt.Fprintf(os.Stderr, "bench: %s took %v\n", s.name, time.Since(began).Round(time.Second))
	}
	check(errors.Join(failures...))
}

func (b *bench) prepare(dir string, withBaseline bool) {
	self, err := os.Executable()
	check(err)
	beside := func(name string) string { return filepath.Join(filepath.Dir(self), name) }
	b.dir = dir
	b.guard, b.floor, b.limiter = b.install(b.guard), b.install(beside("floor")), b.install(beside("limiter"))
	if _, err := os.Stat(beside("baseline")); err == nil && withBaseline {
		b.baseline = &bench{guard: b.install(beside("baseline")), dir: b.path("0.1")}
		check(os.Mkdir(b.baseline.dir, 0o700))
	}
}

// install copies a program, and drops the copy from the page cache. A binary that has just been
// written is held in larger pages than one that is read from disk, and starts faster by a tenth.
func (b *bench) install(program string) string {
	program, err := filepath.Abs(program)
	check(err)
	installed := b.path(filepath.Base(program) + ".bin")
	b.output("dd", "if="+program, "of="+installed, "bs=1M", "conv=fsync")
	b.output("dd", "if="+installed, "iflag=nocache", "count=0")
	check(os.Chmod(installed, 0o700))
	return installed
}

// fault carries an error out of a measurement, which can do nothing useful about one.
type fault struct{ error }

func check(err error) {
	if err != nil {
		panic(fault{err})
	}
}

// attempt returns the error that a check within work met, if any.
func attempt(work func()) (err error) {
	defer func() {
		switch recovered := recover().(type) {
		case nil:
		case fault:
			err = recovered.error
		default:
			panic(recovered)
		}
	}()
	work()
	return nil
}

// inParallel does work for each number below count, on all cores.
func inParallel(count int, work func(i int)) {
	failures := make([]error, runtime.NumCPU())
	var group sync.WaitGroup
	for first := range failures {
		group.Go(func() {
			failures[first] = attempt(func() {
				for i := first; i < count; i += len(failures) {
					work(i)
				}
			})
		})
	}
	group.Wait()
	check(cmp.Or(failures...))
}

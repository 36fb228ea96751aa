// Bench measures a guard binary beside the tools that it replaces, and prints Markdown tables.
// Contenders take turns in shuffled order, and are compared by their medians within one run.
//
// "make bench" builds it, with the programs that it looks for beside itself: floor, limiter, and
// baseline, which is guard 0.2. Without a baseline, the comparisons with it are skipped.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"
)

type options struct {
	only, page   string
	withBaseline bool
}

func main() {
	b, o := &bench{}, options{}
	flag.StringVar(&b.guard, "guard", "./guard", "the binary to measure")
	flag.IntVar(&b.rounds, "rounds", 300, "turns for each contender, where a turn is one call")
	flag.IntVar(&b.shrink, "shrink", 1, "divides the turns and the large sizes, to try a measurement quickly")
	flag.BoolVar(&o.withBaseline, "baseline", true, "measure guard 0.2 too, if it was built")
	flag.StringVar(&o.only, "only", "", "sections and measurements to run, with commas between them:"+catalogue())
	flag.StringVar(&o.page, "page", "", "a Markdown `file` in which to replace the table of each section that is run whole")
	flag.Parse()
	if err := attempt(func() { b.run(o) }); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(o options) {
	if b.shrink < 1 || b.shrink > 1 && o.page != "" {
		check(errors.New("-shrink must be at least 1, and its figures may not go to a -page"))
	}
	b.rounds = b.size(b.rounds)
	chosen, err := choose(o.only)
	check(err)
	// State belongs on a disk, and /tmp is often memory.
	dir, err := os.MkdirTemp("/var/tmp", "guard-bench-")
	check(err)
	defer os.RemoveAll(dir)
	b.prepare(dir, o.withBaseline)
	fmt.Printf("%s on %s/%s, %d cores\n", strings.TrimSpace(b.output(b.guard, "--version")), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())

	var failures []error
	for _, s := range chosen {
		err := b.runSection(s)
		if err == nil && o.page != "" && !s.partial {
			err = publish(o.page, s.title, b.table)
		}
		failures = append(failures, err)
	}
	check(errors.Join(failures...))
}

// runSection goes on after a measurement that fails, so that the run keeps its other rows.
func (b *bench) runSection(s section) (failures error) {
	fmt.Printf("\n## %s\n\n", s.title)
	b.beginTable()
	var times []string
	for _, m := range s.measurements {
		began := time.Now()
		if err := attempt(func() { m.measure(b) }); err != nil {
			b.row(m.name+" **failed**", strconv.Quote(err.Error()), "", "")
			failures = errors.Join(failures, err)
		}
		times = append(times, fmt.Sprint(m.name, " ", time.Since(began).Round(time.Second)))
	}
	fmt.Fprintln(os.Stderr, "bench:", strings.Join(times, ", "))
	return failures
}

func (b *bench) prepare(dir string, withBaseline bool) {
	self, err := os.Executable()
	check(err)
	beside := func(name string) string { return filepath.Join(filepath.Dir(self), name) }
	b.dir = dir
	b.guard, b.floor, b.limiter = b.install(b.guard), b.install(beside("floor")), b.install(beside("limiter"))
	if _, err := os.Stat(beside("baseline")); err == nil && withBaseline {
		b.baseline = &bench{guard: b.install(beside("baseline")), dir: b.path("baseline")}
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

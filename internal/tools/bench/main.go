// Bench measures a guard binary beside the tools that it replaces, and prints Markdown tables.
// Contenders take turns in shuffled order, and are compared by their medians within one run.
package main

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

type section struct {
	name, title string
	measure     func(*bench)
}

func sections() []section {
	return []section{
		{"call", "One call", measureCall},
		{"scale", "As state grows", measureScale},
		{"line", "Waiting and pacing", measureLine},
		{"queue", "Delayed jobs", measureQueue},
		{"redis", "Redis", measureRedis},
	}
}

func main() {
	b := &bench{}
	flag.StringVar(&b.guard, "guard", "./guard", "the binary to measure")
	flag.IntVar(&b.rounds, "rounds", 400, "turns for each contender, where a turn is one call")
	flag.IntVar(&b.keys, "keys", 100_000, "other keys in the crowded state directory")
	flag.IntVar(&b.jobs, "jobs", 100_000, "pending jobs in the long queue")
	only := flag.String("only", "", "sections to run, with commas between: call, scale, line, queue, redis")
	flag.Parse()
	if err := b.runSections(strings.FieldsFunc(*only, func(r rune) bool { return r == ',' })); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// fault carries an error out of a measurement, which can do nothing useful about one.
type fault struct{ error }

func check(err error) {
	if err != nil {
		panic(fault{err})
	}
}

func (b *bench) runSections(only []string) (err error) {
	defer func() {
		switch recovered := recover().(type) {
		case nil:
		case fault:
			err = recovered.error
		default:
			panic(recovered)
		}
	}()
	chosen := slices.DeleteFunc(sections(), func(s section) bool { return len(only) > 0 && !slices.Contains(only, s.name) })
	if len(chosen) < len(only) {
		return fmt.Errorf("-only %s names an unknown section", strings.Join(only, ","))
	}
	b.guard, err = filepath.Abs(b.guard)
	check(err)
	// State belongs on a disk, and /tmp is often memory.
	b.dir, err = os.MkdirTemp("/var/tmp", "guard-bench-")
	check(err)
	defer os.RemoveAll(b.dir)
	fmt.Printf("%s on %s/%s, %d cores\n", strings.TrimSpace(b.output(b.guard, "--version")), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, s := range chosen {
		fmt.Printf("\n## %s\n\n| Work | Measured | Result | Target |\n|---|---|---|---|\n", s.title)
		s.measure(b)
	}
	return nil
}

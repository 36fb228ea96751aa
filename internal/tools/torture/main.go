//go:build linux

package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// The first argument by which the program starts itself in another part.
const (
	keeperPart   = "keeper"
	campaignPart = "campaign"
	commandPart  = "command"
)

const (
	statusViolated = 1
	statusBroken   = 2
	// statusNotIsolated is a keeper that got its namespaces, but cannot work in them.
	statusNotIsolated = 3
)

type options struct {
	guard     string
	seed      uint64
	faults    int
	failovers int
	stores    []string
	lease     time.Duration
	drills    bool
	sabotage  bool
}

// The stores. The first two get a storm of faults, and the others get failovers.
const (
	onFiles    = "files"
	onServer   = "redis"
	onSentinel = "sentinel"
	onCluster  = "cluster"
)

func failsOver(store string) bool { return store == onSentinel || store == onCluster }

func (o options) needsRedis() bool {
	return slices.ContainsFunc(o.stores, func(store string) bool { return store != onFiles })
}

func parseOptions(args []string) (options, error) {
	var o options
	all := []string{onFiles, onServer, onSentinel, onCluster}
	flags := flag.NewFlagSet("torture", flag.ExitOnError)
	flags.StringVar(&o.guard, "guard", "./guard", "the binary to test")
	flags.Uint64Var(&o.seed, "seed", 1, "fixes the sequence of calls and of faults")
	flags.IntVar(&o.faults, "faults", 10_000, "how many faults must hit something, on files and redis together")
	flags.IntVar(&o.failovers, "failovers", 5, "how many planned failovers, and how many unplanned ones, on each of sentinel and cluster")
	stores := flags.String("store", strings.Join(all, ","), "the stores to test, with commas between them")
	flags.DurationVar(&o.lease, "lease", 2*time.Second, "guard's --lease on Redis; a guard starved for a tenth of it may overlap")
	flags.BoolVar(&o.drills, "drills", true, "hold the drills beside the storm")
	flags.BoolVar(&o.sabotage, "sabotage", false, "give each run a store of its own and signal a bystander, to show that the checker notices")
	err := flags.Parse(args)
	o.stores = strings.Split(*stores, ",")
	switch {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	case slices.ContainsFunc(o.stores, func(store string) bool { return !slices.Contains(all, store) }):
		return o, fmt.Errorf("-store takes some of %s, not %q", strings.Join(all, ","), *stores)
	case o.faults < 1 || o.failovers < 1 || o.lease < time.Second:
		return o, errors.New("-faults and -failovers must be at least 1, and -lease at least 1s")
	}
	return o, nil
}

func main() {
	status, err := play(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "torture:", err)
		status = statusBroken
	}
	os.Exit(status)
}

func play(args []string) (status int, err error) {
	if len(args) > 1 {
		switch args[0] {
		case commandPart:
			return actAsCommand(args[1:])
		case keeperPart:
			return keep(workDir(args[1]), args[2:])
		case campaignPart:
			return runCampaign(workDir(args[1]), args[2:])
		}
	}
	return launch(args)
}

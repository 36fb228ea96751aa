// Package headroom sets the runtime up for a brief call, before anything else runs. It imports only
// the runtime, so that it is initialised ahead of the libraries.
//
// It grows the main goroutine's stack once. To move a stack, the runtime reads the tables of every
// function on it, and paging those in costs 4% of a short call.
//
// It also has Go code run on one processor at a time. A run does nothing in parallel, and each further processor
// needs memory of its own, and a thread that is woken in vain. The change is cheap only while the heap is empty.
package headroom

import "runtime"

// processors is how many the runtime had chosen.
var processors int

func init() { //nolint:gochecknoinits // It has to come before other packages' initialisation.
	processors = runtime.GOMAXPROCS(1)
	reserve(0)
}

// UseAllProcessors is for commands that do work in parallel, or collect much garbage.
func UseAllProcessors() { runtime.GOMAXPROCS(processors) }

// reserve leaves a stack of 64 KiB. A run needs a little over half of that.
//
//go:noinline
func reserve(index int) byte {
	var frame [32 << 10]byte
	return frame[index]
}

package proc

import (
	"runtime"
	"sync"
)

// The Go runtime makes threads on demand, and dies if it cannot. A command that used up "ulimit -u" would
// so take guard, and its timeout, with it. The runtime never ends an idle thread, so guard makes them beforehand.
const (
	// maxProcessors bounds the threads that run Go code, which would otherwise be one for each core.
	maxProcessors = 2
	// baseThreads are those, one that sleeps for timers, and three that are inside system calls.
	baseThreads = maxProcessors + 1 + 3
	// threadsPerRelay wait for its pipe and for its reader.
	threadsPerRelay = 2
)

// reservation is made before the first child or not at all, since that child may leave no threads to reserve.
var reservation sync.Once

// ReserveThreads makes the threads that are needed to see a child with one relay to its end. If the system has
// none to give, the process dies with status 2, so call it before recording that work has begun.
func ReserveThreads() { reservation.Do(func() { makeThreads(baseThreads + threadsPerRelay) }) }

// reserveThreadsFor makes none for a child with nothing to enforce or copy. Guard has the threads to wait
// for that one, and a brief call is 6% faster without more.
func reserveThreadsFor(setup Setup) {
	reservation.Do(func() {
		if setup.Stoppable || len(setup.Relays) > 0 {
			makeThreads(baseThreads + len(setup.Relays)*threadsPerRelay)
		}
	})
}

func makeThreads(wanted int) {
	// The first subscription to a signal takes two threads for good.
	subscribeToStops()
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), maxProcessors))
	// Goroutines that are all locked to a thread at the same moment have one each.
	var locked sync.WaitGroup
	locked.Add(wanted)
	hold := func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		locked.Done()
		locked.Wait()
	}
	for range wanted - 1 {
		go hold()
	}
	hold()
	// A thread that was asked for meanwhile may not exist yet. This stops the world, which waits for it.
	runtime.ReadMemStats(new(runtime.MemStats))
}

package proc

import (
	"runtime"
	"sync"
)

// The Go runtime makes threads on demand, and dies if it cannot. A command that used up "ulimit -u" would
// so take guard, and its timeout, with it. The runtime never ends an idle thread, so guard makes them beforehand.
const (
	// baseThreads are one that runs Go code, one that sleeps for timers, and three that are inside system calls.
	baseThreads = 1 + 1 + 3
	// threadsPerRelay wait for its pipe and for its reader.
	threadsPerRelay = 2
)

// reservation is made before the first child or not at all, since that child may leave no threads to reserve.
var reservation sync.Once

// ReserveThreads makes the threads that are needed to see a child with so many relays to its end. If the system has
// none to give, the process dies with status 2, so call it before recording that work has begun.
func ReserveThreads(relays int) {
	reservation.Do(func() { makeThreads(baseThreads + relays*threadsPerRelay) })
}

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
	// More processors would each want a thread. And as a thread is asked for only to take over
	// a processor, none can be still to come while this goroutine has the only one.
	runtime.GOMAXPROCS(1)
	// Goroutines that are all locked to a thread at the same moment have one each.
	var locked, others sync.WaitGroup
	locked.Add(wanted)
	hold := func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		locked.Done()
		locked.Wait()
	}
	for range wanted - 1 {
		others.Go(hold)
	}
	hold()
	// A thread is of no use until its goroutine has let go of it.
	others.Wait()
}

package proc

import (
	"os"
	"os/signal"
	"sync"
	"sync/atomic"
	"syscall"

	"guard/internal/pid"
)

// stops is this process's part in job control. Stop signals keep their default action nearly all the time, since
// only the kernel keeps them in order with CONT. They are caught during an update, which pid.DeferStop marks,
// and while a child runs in a group of its own, which would not get them otherwise.
var stops struct {
	subscribed sync.Once
	// handlers is empty where the system offers no way back to the default action.
	handlers []handler
	// continued holds a CONT from when it is caught until it has been passed on.
	continued chan os.Signal
	// childGroup is that of the running child, if it has its own. It changes only under pid.DeferStop.
	childGroup atomic.Int64
}

// CatchStops keeps Ctrl-Z from stopping this process inside pid.DeferStop. It costs nothing until the first
// deferral. Listen calls it.
func CatchStops() {
	pid.OnDeferral(func(deferred bool) {
		subscribeToStops()
		switchHandlers(deferred || stops.childGroup.Load() != 0)
	})
}

func subscribeToStops() {
	stops.subscribed.Do(func() {
		received := make(chan os.Signal, 8)
		stops.continued = make(chan os.Signal, 1)
		// TTOU is not caught: guard's own write to the terminal would be tried again for ever.
		stops.handlers = subscribeSwitchable(received, syscall.SIGTSTP, syscall.SIGTTIN)
		switchHandlers(false)
		if !isIgnored(syscall.SIGCONT) {
			signal.Notify(stops.continued, syscall.SIGCONT)
			signal.Notify(received, syscall.SIGCONT)
		}
		go obeyJobControl(received)
	})
}

func switchHandlers(catch bool) {
	for _, h := range stops.handlers {
		h.enable(catch)
	}
}

func obeyJobControl(received <-chan os.Signal) {
	for first := range received {
		// The runtime loses the order of signals that come together. CONT then wins, so that nothing stays stopped.
		sig, _ := first.(syscall.Signal)
		flushSignals()
		for len(received) > 0 {
			if <-received == syscall.SIGCONT {
				sig = syscall.SIGCONT
			}
		}
		pid.StopWhenAllowed(func() { stopOrContinue(sig) })
	}
}

// stopOrContinue passes the signal to the child's group, and has a stop signal take its default action here.
func stopOrContinue(sig syscall.Signal) {
	group := int(stops.childGroup.Load())
	if group != 0 {
		_ = syscall.Kill(-group, sig)
	}
	if sig == syscall.SIGCONT {
		select {
		case <-stops.continued:
		default:
		}
		return
	}
	switchHandlers(false)
	stopUnless(sig, func() bool {
		flushSignals()
		return len(stops.continued) > 0
	})
	switchHandlers(group != 0)
}

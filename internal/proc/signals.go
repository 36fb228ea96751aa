package proc

import (
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
)

// interrupts ask a process to end. Without a terminal, they are forwarded to the command's whole group.
var interrupts = [...]syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}

var userSignals = [...]syscall.Signal{syscall.SIGUSR1, syscall.SIGUSR2}

// rareSignals are subscribed to only once a call turns out to last, as each costs start-up time.
var rareSignals = [...]syscall.Signal{syscall.SIGALRM, syscall.SIGABRT, syscall.SIGWINCH}

// Signals is guard's subscription to the signals that it passes on.
type Signals struct {
	received chan os.Signal
	ready    chan struct{}
	rare     sync.Once
}

// Listen subscribes in the background, so that the caller can get on with admission.
func Listen() *Signals {
	s := &Signals{received: make(chan os.Signal, 32), ready: make(chan struct{})}
	go func() {
		s.subscribe(slices.Concat(interrupts[:], userSignals[:]))
		close(s.ready)
	}()
	return s
}

// IncludeRare subscribes to the rest, in the background.
func (s *Signals) IncludeRare() { s.rare.Do(func() { go s.subscribe(rareSignals[:]) }) }

func (s *Signals) subscribe(signals []syscall.Signal) {
	for _, sig := range signals {
		// Subscribing to an ignored signal would un-ignore it for the command, and break nohup.
		if !signal.Ignored(sig) {
			signal.Notify(s.received, sig)
		}
	}
}

// Received delivers the signals.
func (s *Signals) Received() <-chan os.Signal {
	<-s.ready
	return s.received
}

// Pending takes the signals that have arrived, and returns one that would end a process, or 0.
func (s *Signals) Pending() (fatal syscall.Signal) {
	for {
		select {
		case sig := <-s.Received():
			fatal = max(fatal, Fatal(sig))
		default:
			return fatal
		}
	}
}

// arrived counts the signals that are waiting to be read, with those still on their way through the runtime.
func (s *Signals) arrived() int {
	// Stop returns only when the runtime has passed on all that it has caught.
	probe := make(chan os.Signal, 1)
	signal.Notify(probe, syscall.SIGTERM)
	signal.Stop(probe)
	return len(s.received)
}

// Fatal returns the signal if its default action ends a process, and 0 if not.
func Fatal(sig os.Signal) syscall.Signal {
	if number, ok := sig.(syscall.Signal); ok && number != syscall.SIGWINCH {
		return number
	}
	return 0
}

// IsInterrupt reports whether a signal asks a process to end.
func IsInterrupt(sig syscall.Signal) bool { return slices.Contains(interrupts[:], sig) }

// Die ends this process by a signal, as the command ended, with no core file and no traceback.
// It returns only where the signal cannot end it, as for process 1.
func Die(sig syscall.Signal) {
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})
	raise(sig)
}

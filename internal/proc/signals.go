package proc

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
)

// interrupts ask a process to end. Without a terminal, they are forwarded to the command's whole group.
var interrupts = [...]syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}

// faults reach a subscriber only when a process sends them. The runtime keeps guard's own.
var faults = [...]syscall.Signal{syscall.SIGILL, syscall.SIGTRAP, syscall.SIGBUS, syscall.SIGFPE, syscall.SIGSEGV, syscall.SIGSYS}

// forwarded lists the signals that guard passes on. PIPE and XFSZ are left out, since guard's own writes raise them.
func forwarded() []syscall.Signal {
	return slices.Concat(interrupts[:], []syscall.Signal{
		syscall.SIGABRT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGVTALRM, syscall.SIGXCPU, syscall.SIGWINCH,
	}, systemSignals[:], faults[:])
}

// Signals is guard's subscription to the signals that it passes on.
type Signals struct {
	received chan os.Signal
	ready    chan struct{}
}

// Interrupted is the error of a wait or a Start that a signal ended.
type Interrupted struct{ Signal syscall.Signal }

func (e Interrupted) Error() string { return "interrupted: " + e.Signal.String() }

// Listen subscribes in the background, so that the caller can get on with admission.
func Listen() *Signals {
	CatchStops()
	s := &Signals{received: make(chan os.Signal, 32), ready: make(chan struct{})}
	// Unlike the others, these cost no exchange with the runtime's signal thread.
	for _, sig := range faults {
		signal.Notify(s.received, sig)
	}
	go func() {
		defer close(s.ready)
		for _, sig := range forwarded() {
			// Subscribing to an ignored signal would un-ignore it for the command, and break nohup.
			if !signal.Ignored(sig) {
				signal.Notify(s.received, sig)
			}
		}
		subscribeToStops()
	}()
	return s
}

// Interruptible returns a context that is cancelled, with an Interrupted as its cause, by a signal that would end
// a process. The function ends the context, and returns once no more signals are read for it. Such a signal is
// then either the context's cause or still queued. A nil *Signals never interrupts.
func (s *Signals) Interruptible(ctx context.Context) (context.Context, func()) {
	return s.cancelOn(ctx, func(sig syscall.Signal) bool { return sig != 0 })
}

// UntilInterrupt is Interruptible for HUP, INT, QUIT and TERM. It discards other signals.
func (s *Signals) UntilInterrupt(ctx context.Context) (context.Context, func()) {
	return s.cancelOn(ctx, IsInterrupt)
}

func (s *Signals) cancelOn(parent context.Context, ends func(fatal syscall.Signal) bool) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(parent)
	if s == nil {
		return ctx, func() { cancel(nil) }
	}
	var reading sync.WaitGroup
	reading.Go(func() {
		for ctx.Err() == nil {
			select {
			case <-ctx.Done():
			case received := <-s.received:
				if interrupted := (Interrupted{Fatal(received)}); ends(interrupted.Signal) {
					cancel(interrupted)
					if !errors.Is(context.Cause(ctx), interrupted) {
						// The context had just ended for another reason.
						s.requeue(received)
					}
				}
			}
		}
	})
	return ctx, func() {
		cancel(nil)
		reading.Wait()
	}
}

// requeue drops the signal if the queue is full, as the runtime does.
func (s *Signals) requeue(sig os.Signal) {
	select {
	case s.received <- sig:
	default:
	}
}

// Received delivers the signals. A nil *Signals has none.
func (s *Signals) Received() <-chan os.Signal {
	if s == nil {
		return nil
	}
	<-s.ready
	return s.received
}

// Pending takes the signals that have arrived, and returns one that would end a process, or 0. A nil *Signals has none.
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
	flushSignals()
	return len(s.Received())
}

// flushSignals returns when the runtime has passed on every signal that it has caught, as signal.Stop does.
func flushSignals() {
	probe := make(chan os.Signal, 1)
	signal.Notify(probe, syscall.SIGCHLD)
	signal.Stop(probe)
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

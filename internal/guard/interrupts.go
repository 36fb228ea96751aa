package guard

import (
	"context"
	"errors"
	"syscall"
	"time"

	"guard/internal/proc"
)

// Interruptibly does work that a signal ends. Its error is that signal, even if it came as the work was done.
func (c *Call) Interruptibly(ctx context.Context, work func(context.Context) error) error {
	ctx, stopListening := c.Signals.Interruptible(ctx)
	err := work(ctx)
	stopListening()
	if interrupted, ok := errors.AsType[proc.Interrupted](context.Cause(ctx)); ok {
		return interrupted
	}
	return err
}

// interruptGrace is how long guard goes on with a run's last duties after it was told to end.
const interruptGrace = 750 * time.Millisecond

// withGrace does work that an interrupt ends only after interruptGrace. It returns the signal if that happened.
func (c *Call) withGrace(work func(context.Context)) syscall.Signal {
	listening, stopListening := c.Signals.UntilInterrupt(context.Background())
	defer stopListening()
	ctx, giveUp := context.WithCancelCause(context.Background())
	defer giveUp(nil)
	stopGrace := context.AfterFunc(listening, func() {
		time.AfterFunc(interruptGrace, func() { giveUp(context.Cause(listening)) })
	})
	defer stopGrace()
	work(ctx)
	interrupted, _ := errors.AsType[proc.Interrupted](context.Cause(ctx))
	return interrupted.Signal
}

// Abandonable does work that cannot be cancelled, such as a write to a stalled reader, and leaves it behind if ctx ends.
func Abandonable(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

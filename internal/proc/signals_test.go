package proc

import (
	"context"
	"errors"
	"runtime"
	"syscall"
	"testing"
)

func TestInterruptibleEndsOnTheFirstFatalSignalAndLeavesTheNext(t *testing.T) {
	signals := quietSignals(syscall.SIGWINCH, syscall.SIGUSR1, syscall.SIGTERM)
	ctx, stop := signals.Interruptible(t.Context())
	<-ctx.Done()
	stop()
	if cause, left := context.Cause(ctx), signals.Pending(); !errors.Is(cause, Interrupted{syscall.SIGUSR1}) || left != syscall.SIGTERM {
		t.Errorf("the cause is %v, and %v is left", cause, left)
	}
}

func TestUntilInterruptPassesOverOtherSignals(t *testing.T) {
	ctx, stop := quietSignals(syscall.SIGUSR1, syscall.SIGALRM, syscall.SIGHUP).UntilInterrupt(t.Context())
	<-ctx.Done()
	stop()
	if cause := context.Cause(ctx); !errors.Is(cause, Interrupted{syscall.SIGHUP}) {
		t.Errorf("the cause is %v", cause)
	}
}

func TestASignalThatRacesTheEndIsTheCauseOrStillQueued(t *testing.T) {
	for round := range 5000 {
		signals := quietSignals()
		parent, cancel := context.WithCancel(t.Context())
		ctx, stop := signals.Interruptible(parent)
		runtime.Gosched()
		signals.received <- syscall.SIGTERM
		for range round % 3 {
			runtime.Gosched()
		}
		if round%2 == 0 {
			cancel()
		}
		stop()
		cancel()
		if isCause := errors.Is(context.Cause(ctx), Interrupted{syscall.SIGTERM}); isCause == (signals.Pending() != 0) {
			t.Fatalf("the signal was lost or doubled; the cause is %v", context.Cause(ctx))
		}
	}
}

func TestNilSignalsNeverInterrupt(t *testing.T) {
	var none *Signals
	for _, watch := range []func(context.Context) (context.Context, func()){none.Interruptible, none.UntilInterrupt} {
		ctx, stop := watch(t.Context())
		before := ctx.Err()
		stop()
		if before != nil || !errors.Is(context.Cause(ctx), context.Canceled) {
			t.Errorf("got %v and then %v", before, context.Cause(ctx))
		}
	}
}

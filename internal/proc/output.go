package proc

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// How long a filter that outlives the command, as in "exec > >(tee log)", has to finish. A daemon costs all of it.
const (
	lingerAfterSuccess = 100 * time.Millisecond
	lingerAfterFailure = time.Second
)

// outputGrace is how long a slow reader can keep a guard that has been asked to end.
const outputGrace = 800 * time.Millisecond

// finishOutput waits until the relays have passed on what the child wrote, and completes its Exit. Without a relay
// the child would still be writing to a slow reader, so a limit that cuts the output short counts as met.
func (c *Child) finishOutput(ctx context.Context, timeout <-chan time.Time, exit Exit) Exit {
	if len(c.relays) == 0 {
		return exit
	}
	linger := lingerAfterFailure
	if exit.Status == 0 {
		linger = lingerAfterSuccess
	}
	if exit.wasAskedToEnd() {
		linger = min(linger, outputGrace/2)
	}
	closed := make(chan error, 1)
	go func() { closed <- c.closeRelays(linger) }()

	cutShort := exit
	for !cutShort.wasAskedToEnd() {
		select {
		case exit.OutputErr = <-closed:
			return exit
		case received := <-c.setup.Signals.Received():
			exit.Interrupt = Fatal(received)
			cutShort = exit
		case <-timeout:
			cutShort.TimedOut = true
		case <-ctx.Done():
			cutShort.Cancelled = true
		}
	}
	defer time.AfterFunc(outputGrace, func() { close(c.outputAbandoned) }).Stop()
	err := <-closed
	if errors.Is(err, ErrStalled) {
		exit = cutShort
	}
	exit.OutputErr = err
	return exit
}

func (e Exit) wasAskedToEnd() bool { return e.Interrupt != 0 || e.TimedOut || e.Cancelled || e.Lost }

// closeRelays closes them side by side, so that their lingers do not add up, and returns the gravest error.
func (c *Child) closeRelays(linger time.Duration) error {
	errs := make([]error, len(c.relays))
	var closing sync.WaitGroup
	for i, r := range c.relays {
		closing.Go(func() { errs[i] = r.close(linger) })
	}
	closing.Wait()
	if slices.Contains(errs, ErrStalled) {
		return ErrStalled
	}
	return cmp.Or(errs...)
}

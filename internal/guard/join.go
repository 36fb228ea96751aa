package guard

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"

	"guard/internal/keys"
	"guard/internal/output"
	"guard/internal/proc"
	"guard/internal/rules"
)

// join takes the result of the run that refuses the call. It is false if there is none to take, and the call should ask again.
func (c *Call) join(ctx context.Context, refusal keys.Verdict, maxWait time.Duration) (outcome Outcome, joined bool) {
	key := refusal.Record.Key
	if len(refusal.Blockers) == 0 {
		log, found := refusal.Record.LogBehind(refusal.Obstacle)
		if !found {
			return Outcome{}.cutShort(errNotLogged(key)), true
		}
		return c.replay(ctx, key, log), true
	}
	waiting := ctx
	if maxWait > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, maxWait)
		defer cancel()
	}
	c.Progress.Waiting(refusal)
	leader, err := c.keys().Await(waiting, key, refusal.Blockers[0])
	c.Progress.Waited()
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, keys.ErrNoRun):
		return outcome, false
	case err != nil:
		return Outcome{}.cutShort(err), true
	case !leader.LeftResult():
		return outcome, false
	case leader.Log == nil:
		return Outcome{}.cutShort(errNotLogged(key)), true
	}
	return c.replay(ctx, key, *leader.Log), true
}

func errNotLogged(key string) error {
	return fmt.Errorf("key %q: cannot join a run that kept no log; give --join to every caller", key)
}

// replay prints a run's stdout, whole or not at all, and ends as that run did.
func (c *Call) replay(ctx context.Context, key string, log rules.Log) Outcome {
	if log.Stdout == nil || log.ExitCode == nil {
		return Outcome{}.cutShort(fmt.Errorf("key %q: cannot join run %s, as its stdout was not kept whole: it was over 1 MiB, "+
			"could not be stored, or shared one stream with stderr in a call without --join", key, log.ID))
	}
	c.Progress.Step("joining run " + log.ID)
	printed := make(chan error, 1)
	go func() {
		// --output-on-failure shows nothing of a success, whoever ran it.
		to := io.Writer(proc.Stdout)
		if c.Spec.OutputOnFailure && log.Outcome == rules.Succeeded {
			to = io.Discard
		}
		printed <- output.CopyWhole(ctx, c.Store, keys.OutputsOf(key, log.ID).Stdout, *log.Stdout, to)
	}()
	var err error
	select {
	case err = <-printed:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		return Outcome{}.cutShort(fmt.Errorf("key %q: cannot print the stdout of run %s: %w", key, log.ID, err))
	}
	if log.Outcome == rules.Succeeded {
		return Outcome{}
	}
	c.Progress.Note(fmt.Sprintf("key %q: the run that this call joined ended with status %d; see guard logs %s", key, *log.ExitCode, log.ID))
	return Outcome{Status: *log.ExitCode}
}

package guard

import (
	"cmp"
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

// joinersGrace is how long a key outlasts a shared run at least, so that those who joined it can read its result.
const joinersGrace = time.Minute

// acquireOrJoin asks until the call has a slot, a result to share, or a refusal that is no run's doing.
func (c *Call) acquireOrJoin(ctx context.Context) (*keys.Slot, Ending) {
	var firstRefused time.Time
	for maxWait, began := c.Request.MaxWait, time.Now(); ; {
		slot, verdict, err := c.ask(ctx, true, maxWait)
		if err == nil && !firstRefused.IsZero() {
			// Another joiner may have taken over from a dead leader, and have finished already.
			if log, found := verdict.Record.LastLog(c.hasResultSince(firstRefused, verdict.Record)); found && verdict.Record.Key == c.Spec.Key && verdict.Elsewhere == "" {
				if slot != nil {
					slot.Release(ctx)
				}
				return nil, c.replay(ctx, c.Spec.Key, log)
			}
		}
		if err != nil || !verdict.CanBeJoined() {
			return c.slotOrEnding(slot, verdict, err)
		}
		// The fallback store would let the call run beside the very run that it has waited for.
		firstRefused, c.Fallback = cmp.Or(firstRefused, verdict.Now), nil
		if ending, joined := c.join(ctx, verdict, maxWait); joined {
			return nil, ending
		}
		if maxWait > 0 {
			maxWait = c.Request.MaxWait - time.Since(began)
			if maxWait <= 0 {
				return c.giveUpJoining(ctx, verdict)
			}
		}
	}
}

// giveUpJoining asks once more, as a call that does not join, so that the key records the refusal.
// If the store does not answer in time, the last refusal stands.
func (c *Call) giveUpJoining(ctx context.Context, refusal keys.Verdict) (*keys.Slot, Ending) {
	ctx, cancel := context.WithTimeout(ctx, interruptGrace)
	defer cancel()
	slot, verdict, err := c.ask(ctx, false, 0)
	if err != nil {
		verdict = refusal
	}
	return c.slotOrEnding(slot, verdict, nil)
}

func (c *Call) hasResultSince(since time.Time, record *rules.Record) func(rules.LoggedRun) bool {
	return func(log rules.LoggedRun) bool {
		return log.FinishedAt.After(since) && log.Call == c.Request.Holder.Call && keys.Run{Result: log.Result, PrecedesReset: record.PrecedesReset(log.StartedAt)}.LeftResult()
	}
}

// join takes the result of the run that refuses the call. It is false if there is none to take, and the call should ask again.
func (c *Call) join(ctx context.Context, refusal keys.Verdict, maxWait time.Duration) (ending Ending, joined bool) {
	key := refusal.Record.Key
	if refusal.Leader == "" {
		log, found := refusal.Record.LogBehind(refusal.Obstacle)
		if !found {
			return Ending{}.cutShort(errNotLogged(key)), true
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
	leader, err := c.keys().Await(waiting, key, refusal.Leader)
	c.Progress.Waited()
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, keys.ErrNoRun):
		return ending, false
	case err != nil:
		return Ending{}.cutShort(err), true
	case !leader.LeftResult():
		return ending, false
	case leader.Log == nil:
		return Ending{}.cutShort(errNotLogged(key)), true
	}
	return c.replay(ctx, key, *leader.Log), true
}

func errNotLogged(key string) error {
	return fmt.Errorf("key %q: cannot join a run that kept no log, or was a job; give --join to every caller", key)
}

// replay prints a run's stdout, whole or not at all, and ends as that run did.
func (c *Call) replay(ctx context.Context, key string, log rules.LoggedRun) Ending {
	if log.Stdout == nil || log.ExitCode == nil {
		return Ending{}.cutShort(fmt.Errorf("key %q: cannot join run %s, as its stdout was not kept whole: it was over 1 MiB, "+
			"could not be stored, came of inherited input (add --keep-stdin), was left open in a background process, or shared one stream with stderr in a call without --join", key, log.ID))
	}
	c.Progress.Step("joining run " + log.ID)
	// --output-on-failure shows nothing of a success, whoever ran it.
	to := io.Writer(proc.Stdout)
	if c.Spec.OutputOnFailure && log.Outcome == rules.Succeeded {
		to = io.Discard
	}
	err := Abandonable(ctx, func() error {
		return output.CopyWhole(ctx, c.Store, keys.OutputsOf(key, log.ID).Stdout, *log.Stdout, to)
	})
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		return Ending{}.cutShort(fmt.Errorf("key %q: cannot print the stdout of run %s: %w", key, log.ID, err))
	}
	c.summary.Row.Result = log.Result
	c.summary.Row.Outcome = Joined
	if log.Outcome == rules.Succeeded {
		return Ending{}
	}
	c.Progress.Note(fmt.Sprintf("key %q: the run that this call joined ended with status %d; see guard logs %s", key, *log.ExitCode, log.ID))
	return Ending{}.as(NoRun, log.Status())
}

package guard

import (
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	"guard/internal/keys"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/testkit/memstore"
	"guard/internal/text"
)

var cannotStart = process{startErr: &proc.StartError{Name: "true", Cause: "permission denied", Status: proc.NotExecutable}}

func TestEachEndingIsRecordedOnceAndFreesTheKey(t *testing.T) {
	killed := process{exit: proc.Exit{Status: 137, Signal: syscall.SIGKILL}}
	for name, test := range map[string]struct {
		command       process
		want          summary
		history, hook string
		remaining     int
	}{
		"success":     {succeeds, summary{rules.Succeeded, "", 0, 0, 1}, "succeeded", "success", 4},
		"failure":     {fails, summary{rules.Failed, "", 3, 0, 1}, "failed", "failure", 4},
		"killed":      {killed, summary{rules.Failed, "", 137, syscall.SIGKILL, 1}, "failed", "failure", 4},
		"timeout":     {hangs, summary{rules.TimedOut, "", 124, 0, 1}, "timeout", "failure", 4},
		"not started": {cannotStart, summary{rules.Errored, rules.ReasonNotStarted, 126, 0, 0}, "error start", "failure", 5},
	} {
		t.Run(name, func(t *testing.T) {
			onBench(t, func(b *bench) {
				spec := hookedSpec()
				spec.Policy, spec.Timeout = limitedSpec(5).Policy, time.Minute
				c := b.call(spec, test.command)
				b.wantEnding(c.run(b.Context()), test.want)
				c.wantHook(test.hook, "GUARD_OUTCOME="+string(test.want.kind), fmt.Sprint("GUARD_EXIT_CODE=", test.want.status))
				b.wantHistory(test.history)
				b.wantRemaining(test.remaining)
				if v := b.status(); !v.Allowed() || len(c.ended) != 1 || len(c.warnings) > 0 {
					b.Errorf("refused for %q, with %d reports of the end and warnings %q", v.Reason, len(c.ended), c.warnings)
				}
			})
		})
	}
}

func TestMissingCommandIsRecordedAndSpendsNothing(t *testing.T) {
	onBench(t, func(b *bench) {
		spec := limitedSpec(1)
		spec.Args = []text.Raw{"/no/such/command"}
		b.wantEnding(b.call(spec).run(b.Context()), summary{kind: rules.Errored, reason: rules.ReasonNotStarted, status: 127})
		b.wantHistory("error start")
		b.wantRemaining(1)
	})
}

func TestRetryDelayDoublesUpToAnHour(t *testing.T) {
	for first, delays := range map[time.Duration][]time.Duration{
		time.Second:      {time.Second, 2 * time.Second, 4 * time.Second},
		40 * time.Minute: {40 * time.Minute, time.Hour, time.Hour},
		2 * time.Hour:    {2 * time.Hour, 2 * time.Hour},
		0:                {0, 0},
	} {
		t.Run(first.String(), func(t *testing.T) {
			onStore(t, memstore.New, func(b *bench) {
				spec := hookedSpec()
				spec.Retries, spec.RetryDelay = len(delays), first
				c := b.call(spec, fails)
				b.wantEnding(c.run(b.Context()), summary{kind: rules.Failed, status: 3, attempts: len(delays) + 1})
				for i, delay := range delays {
					if gap := c.attempts[i+1].at - c.attempts[i].at; gap < delay || gap > delay+delay/4 {
						b.Errorf("retry %d came after %s, want %s and up to a quarter more", i+1, gap, delay)
					}
				}
				c.wantHook("failure", "GUARD_FAILURES=1")
				b.wantHistory("failed")
			})
		})
	}
}

func TestRetriesSpendQuotaAndEndAtASuccess(t *testing.T) {
	onBench(t, func(b *bench) {
		spec := limitedSpec(5)
		spec.Retries, spec.Timeout = 9, time.Minute
		c := b.call(spec, fails, hangs, process{takes: time.Second})
		ending := c.run(b.Context())
		b.wantEnding(ending, summary{kind: rules.Succeeded, attempts: 3})
		b.wantEnv(c.attempts[2], "GUARD_ATTEMPT=3", "GUARD_LIMIT=5", "GUARD_REMAINING=2")
		b.wantRemaining(2)
		if ending.Duration != 61*time.Second {
			b.Errorf("the duration is %s, want that of the attempts alone", ending.Duration)
		}
	})
}

func TestRetryWaitsForQuota(t *testing.T) {
	onBench(t, func(b *bench) {
		spec := limitedSpec(1)
		spec.Retries, spec.Policy.Limits[0].Per = 1, time.Minute
		b.wantEnding(b.call(spec, fails, succeeds).run(b.Context()), summary{kind: rules.Succeeded, attempts: 2})
		b.wantElapsed(time.Minute)
	})
}

func TestRetryThatWaitsForQuotaKeepsTheSlotAndNoticesAReset(t *testing.T) {
	onBench(t, func(b *bench) {
		spec := limitedSpec(1)
		spec.Retries = 1
		time.AfterFunc(time.Minute, func() {
			if ending := b.call(plainSpec(), succeeds).run(b.Context()); ending.Refusal.Reason != rules.Busy {
				b.Errorf("between attempts, another call %s", ending.Outcome)
			}
			must(b.T, b.keys().Reset(b.Context(), "k"))
		})
		c := b.call(spec, fails, succeeds)
		c.run(b.Context())
		if at := c.attempts[1].at; at < time.Minute || at > time.Minute+rulesRecheck {
			b.Errorf("the retry came at %s, after a reset at 1m", at)
		}
	})
}

func TestRetryThatCannotStartIsRefundedAndTheLastResultStands(t *testing.T) {
	onBench(t, func(b *bench) {
		spec := limitedSpec(5)
		spec.Retries = 3
		ending := b.call(spec, fails, cannotStart).run(b.Context())
		b.wantEnding(ending, summary{kind: rules.Failed, status: 3, attempts: 1})
		b.wantRemaining(4)
		if !errors.Is(ending.Err, cannotStart.startErr) {
			b.Errorf("the reason is %v", ending.Err)
		}
	})
}

func TestInterruptedAttemptIsNotRetried(t *testing.T) {
	onBench(t, func(b *bench) {
		spec := plainSpec()
		spec.Retries = 3
		for _, exit := range []proc.Exit{{Status: 1, Interrupt: syscall.SIGTERM}, {Status: 130, Signal: syscall.SIGINT}} {
			b.wantEnding(b.call(spec, process{exit: exit}).run(b.Context()), summary{rules.Failed, "", exit.Status, exit.Signal, 1})
		}
	})
}

func TestContextsCauseDecidesTheEnding(t *testing.T) {
	hangup := proc.Interrupted{Signal: syscall.SIGHUP}
	for name, test := range map[string]struct {
		command process
		cause   error
		want    summary
		history string
	}{
		"cancel in an attempt":    {hangs, keys.ErrCancelled, summary{rules.Failed, rules.ReasonCancelled, 143, syscall.SIGTERM, 1}, "failed cancelled"},
		"cancel between attempts": {fails, keys.ErrCancelled, summary{rules.Failed, rules.ReasonCancelled, 3, 0, 1}, "failed cancelled"},
		"signal between attempts": {fails, hangup, summary{rules.Failed, "", 3, syscall.SIGHUP, 1}, "failed"},
	} {
		t.Run(name, func(t *testing.T) {
			onBench(t, func(b *bench) {
				spec := limitedSpec(5)
				spec.Retries, spec.RetryDelay = 3, time.Hour
				b.wantEnding(b.call(spec, test.command).run(b.endsAfter(time.Minute, test.cause)), test.want)
				b.wantElapsed(time.Minute)
				b.wantHistory(test.history)
				b.wantRemaining(4)
			})
		})
	}
}

func TestCancelBeforeTheFirstAttemptRefundsIt(t *testing.T) {
	onBench(t, func(b *bench) {
		c, ctx := b.call(limitedSpec(1)), b.endsAfter(time.Second, keys.ErrCancelled)
		slot, _ := c.Acquire(ctx)
		b.wantRemaining(0)
		<-ctx.Done()
		if ending := c.Finish(slot, c.Execute(ctx, slot)); ending.Reason != rules.ReasonCancelled || ending.Attempts != 0 {
			b.Errorf("the call ended for %q after %d attempts", ending.Reason, ending.Attempts)
		}
		b.wantRemaining(1)
		b.wantHistory()
	})
}

func TestLostLeaseEndsTheRunAndIsCountedOnce(t *testing.T) {
	for name, command := range map[string]process{"in an attempt": hangs, "between attempts": fails} {
		t.Run(name, func(t *testing.T) {
			onStore(t, memstore.NewShared, func(b *bench) {
				spec := hookedSpec()
				spec.Retries, spec.RetryDelay = 3, time.Hour
				time.AfterFunc(time.Minute, func() { b.store.LoseLeases(state.Keys, time.Now().Add(time.Second)) })
				c := b.call(spec, command)
				c.hook.takes = time.Minute
				ending := c.run(b.Context())
				b.wantEnding(ending, summary{rules.Errored, rules.ReasonLost, rules.StatusFault, 0, 1})
				c.wantHook("failure", "GUARD_FAILURES=1")
				b.wantElapsed(2 * time.Minute)
				if !errors.Is(ending.Err, keys.ErrLeaseLost) || b.status().Record.Failures != 1 {
					b.Errorf("the reason is %v, and the key has %d failures", ending.Err, b.status().Record.Failures)
				}
			})
		})
	}
}

func TestOutageEndsTheRetriesButNotTheResult(t *testing.T) {
	onBench(t, func(b *bench) {
		spec := plainSpec()
		spec.Retries, spec.RetryDelay = 3, time.Minute
		time.AfterFunc(time.Second, func() { b.store.SetUnavailable(true) })
		c := b.call(spec, fails)
		ending := c.run(b.Context())
		b.wantEnding(ending, summary{kind: rules.Failed, status: 3, attempts: 1})
		if !errors.Is(ending.Err, state.ErrUnavailable) || len(c.warnings) != 1 {
			b.Errorf("the reason is %v, and the warnings are %q", ending.Err, c.warnings)
		}
		b.store.SetUnavailable(false)
		if v := b.status(); !v.Allowed() {
			b.Errorf("afterwards the key is refused for %q", v.Reason)
		}
	})
}

func TestRetryDelayStopsAtItsStatedMaximum(t *testing.T) {
	onBench(t, func(b *bench) {
		spec := plainSpec()
		spec.Retries, spec.RetryDelay, spec.RetryDelayMax = 4, 2*time.Second, new(4*time.Second)
		c := b.call(spec, fails)
		c.run(b.Context())
		if first, rest := c.attempts[1].at, c.attempts[4].at-c.attempts[1].at; first < 2*time.Second || first > 2500*time.Millisecond || rest != 12*time.Second {
			b.Errorf("the first delay was %s, and the other three %s", first, rest)
		}
	})
}

func TestRetryCoversAShortageWhichSpendsNothing(t *testing.T) {
	shortage := process{startErr: &proc.StartError{Name: "true", Cause: "no processes", Status: proc.NotExecutable, Transient: true}}
	onBench(t, func(b *bench) {
		spec := limitedSpec(5)
		spec.Retries, spec.RetryOn = 2, []int{75}
		c := b.call(spec, shortage, shortage, succeeds)
		b.wantEnding(c.run(b.Context()), summary{kind: rules.Succeeded, attempts: 1})
		b.wantEnv(c.attempts[2], "GUARD_ATTEMPT=1")
		if ending := b.call(spec, shortage).run(b.Context()); !ending.IsShortage() || len(c.warnings) != 2 {
			b.Errorf("a lasting shortage ends as %+v, and a passing one warns %q", ending, c.warnings)
		}
		b.wantRemaining(4)
	})
}

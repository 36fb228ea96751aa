package guard

import (
	"errors"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"guard/internal/keys"
	"guard/internal/proc"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/testkit/memstore"
	"guard/internal/timespec"
)

// limitedSpec allows that many starts in an hour.
func limitedSpec(count int) Spec {
	spec := plainSpec()
	spec.Policy.Limits = []timespec.Quota{{Count: count, Per: time.Hour}}
	return spec
}

func (b *bench) wantRemaining(want int) {
	b.Helper()
	if limit, _ := b.status().Tightest(rules.Limit); limit.Remaining != want {
		b.Errorf("%d starts remain, want %d", limit.Remaining, want)
	}
}

func TestRefusalStartsOnlyItsHook(t *testing.T) {
	onBench(t, func(b *bench) {
		spec := hookedSpec()
		spec.Policy.Cooldown, spec.RejectExit = time.Minute, 9
		b.call(spec, succeeds).run(b.Context())
		time.Sleep(20 * time.Second)
		c := b.call(spec)
		b.wantEnding(c.run(b.Context()), summary{kind: rules.Rejected, reason: rules.Cooldown, status: 9})
		c.wantHook("rejected", "GUARD_REASON=cooldown", "GUARD_RETRY_AFTER=40", "GUARD_EXIT_CODE=9")
		b.wantHistory("succeeded", "rejected cooldown")
	})
}

func TestWaitersRunInOrderWithNoGap(t *testing.T) {
	onBench(t, func(b *bench) {
		b.hold(time.Minute)
		spec := plainSpec()
		spec.Wait = Forever
		var calls sync.WaitGroup
		for i := range 4 {
			calls.Go(func() {
				c := b.call(spec, process{takes: time.Minute})
				Run(b.Context(), c.Call)
				if want := time.Duration(i+1) * time.Minute; len(c.attempts) != 1 || c.attempts[0].at != want {
					b.Errorf("waiter %d started %v, want once at %s", i, c.attempts, want)
				}
			})
			synctest.Wait()
		}
		calls.Wait()
	})
}

func TestWaitThatRunsOutIsOneRefusal(t *testing.T) {
	onBench(t, func(b *bench) {
		b.hold(time.Hour)
		spec := plainSpec()
		spec.Wait = time.Minute
		b.wantEnding(b.call(spec).run(b.Context()), summary{kind: rules.Rejected, reason: rules.Busy, status: rules.StatusRefused})
		b.wantElapsed(time.Minute)
		b.wantHistory("rejected busy")
	})
}

func TestWaitThatCannotBeMetIsRefusedAtOnce(t *testing.T) {
	onBench(t, func(b *bench) {
		spec := limitedSpec(1)
		spec.Wait = 59 * time.Minute
		b.call(spec, succeeds).run(b.Context())
		b.wantEnding(b.call(spec).run(b.Context()), summary{kind: rules.Rejected, reason: rules.Limit, status: rules.StatusRefused})
		b.wantElapsed(0)
	})
}

func TestSignalEndsAWaitAndLeavesNoTrace(t *testing.T) {
	onBench(t, func(b *bench) {
		b.hold(time.Hour)
		spec := hookedSpec()
		spec.Wait = Forever
		c := b.call(spec)
		ending := c.run(b.endsAfter(time.Minute, proc.Interrupted{Signal: syscall.SIGTERM}))
		b.wantEnding(ending, summary{status: 143, signal: syscall.SIGTERM})
		b.wantElapsed(time.Minute)
		b.wantHistory()
		if line := b.status().Record.Waiters; len(line) > 0 || len(c.hooks) > 0 {
			b.Errorf("the line is %q, and %d hooks ran", line, len(c.hooks))
		}
	})
}

func TestWaiterWhoseLeaseIsLostStandsInLineAgain(t *testing.T) {
	onStore(t, memstore.NewShared, func(b *bench) {
		spec := limitedSpec(1)
		spec.Wait = Forever
		b.call(spec, succeeds).run(b.Context())
		time.AfterFunc(time.Hour-time.Minute, func() { b.store.LoseLeases(state.Keys, time.Now()) })
		b.wantEnding(b.call(spec, succeeds).run(b.Context()), summary{kind: rules.Succeeded, attempts: 1})
		b.wantElapsed(time.Hour)
	})
}

func TestWaitInsideARunOfTheSameKeyIsAnError(t *testing.T) {
	onBench(t, func(b *bench) {
		outer, spec := b.call(plainSpec()), plainSpec()
		outer.Acquire(b.Context())
		spec.Wait = Forever
		inner := b.call(spec)
		inner.Request.IsInside = InsideOf([]string{runsVariable + "=other " + outer.Request.Holder.ID})
		if ending := inner.run(b.Context()); !errors.Is(ending.Err, keys.ErrNested) || ending.Code() != rules.StatusFault {
			b.Errorf("the call ended with %d, %v", ending.Code(), ending.Err)
		}
	})
}

func TestPreviewSpendsNothing(t *testing.T) {
	onBench(t, func(b *bench) {
		spec := limitedSpec(1)
		if plan, _ := b.call(spec).Preview(b.Context()); plan == "" {
			b.Error("a free key was refused")
		}
		b.call(spec, succeeds).run(b.Context())
		if plan, ending := b.call(spec).Preview(b.Context()); plan != "" || ending.Refusal.Reason != rules.Limit {
			b.Errorf("a spent key has the plan %q, or is refused for %q", plan, ending.Refusal.Reason)
		}
		b.wantHistory("succeeded")
	})
}

func TestUnavailableStoreIsAFault(t *testing.T) {
	onBench(t, func(b *bench) {
		b.store.SetUnavailable(true)
		c := b.call(hookedSpec())
		b.wantEnding(c.run(b.Context()), summary{kind: rules.Errored, status: rules.StatusFault})
		c.wantHook("failure", "GUARD_EXIT_CODE=125")
	})
}

func TestFallbackJudgesAndRecordsInPlaceOfAnUnavailableStore(t *testing.T) {
	onStore(t, memstore.New, func(b *bench) {
		down := memstore.NewShared()
		down.SetUnavailable(true)
		for _, want := range []rules.Outcome{rules.Succeeded, rules.Rejected} {
			c := b.call(limitedSpec(1), succeeds)
			c.Store, c.Fallback = down, b.store
			ending := c.run(b.Context())
			if ending.Outcome != want || len(c.warnings) != 1 || !errors.Is(c.warnings[0], state.ErrUnavailable) {
				b.Errorf("the call %s with warnings %q, want %s with one", ending.Outcome, c.warnings, want)
			}
		}
		b.wantHistory("succeeded", "rejected limit")
	})
}

func TestFallbackIsNoWayRoundARefusalOrANewerRecord(t *testing.T) {
	onBench(t, func(b *bench) {
		ending := func() rules.Outcome {
			c := b.call(limitedSpec(1), succeeds)
			c.Fallback = state.NopStore{}
			return c.run(b.Context()).Outcome
		}
		got := []rules.Outcome{ending(), ending()}
		_, err := state.UpdateOne(b.Context(), b.store, state.Ref{Kind: state.Keys, Name: "k"}, func(state.Snapshot) (state.Change, error) {
			return state.Change{Data: []byte(`{"version":99}`), Keep: state.Forever}, nil
		})
		must(b.T, err)
		if got = append(got, ending()); !slices.Equal(got, []rules.Outcome{rules.Succeeded, rules.Rejected, rules.Errored}) {
			b.Errorf("the calls ended as %q", got)
		}
	})
}

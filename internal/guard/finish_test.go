package guard

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/testkit/memstore"
)

func TestHookRunsAfterTheResultAndHoldsTheSlot(t *testing.T) {
	onBench(t, func(b *bench) {
		c := b.call(hookedSpec(), process{takes: 1500 * time.Millisecond})
		c.duringHook = func() {
			b.wantHistory("succeeded")
			if reason := b.status().Reason; reason != rules.Busy {
				b.Errorf("during the hook the key is refused for %q, want busy", reason)
			}
		}
		c.run(b.Context())
		c.wantHook("success", "GUARD_KEY=k", "GUARD_COMMAND=true", "GUARD_DURATION=1.500", "GUARD_FAILURES=0")
		b.wantHistory("succeeded")
	})
}

func TestHookIsToldTheFailuresInARow(t *testing.T) {
	onBench(t, func(b *bench) {
		commands := []process{fails, fails, succeeds, fails}
		for i, want := range []int{1, 2, 0, 1} {
			c := b.call(hookedSpec(), commands[i])
			c.run(b.Context())
			b.wantEnv(c.hooks[0], fmt.Sprint("GUARD_FAILURES=", want))
		}
	})
}

func TestHookThatGoesWrongOnlyWarns(t *testing.T) {
	for warning, hook := range map[string]process{"exit status 3": fails, "timed out after 1m": hangs, "permission denied": cannotStart} {
		t.Run(warning, func(t *testing.T) {
			onBench(t, func(b *bench) {
				spec := hookedSpec()
				spec.HookTimeout = time.Minute
				c := b.call(spec, succeeds)
				c.hook = hook
				b.wantEnding(c.run(b.Context()), summary{kind: rules.Succeeded, reason: rules.ReasonHook, attempts: 1})
				c.wantHook("success")
				if len(c.warnings) != 1 || !strings.Contains(c.warnings[0].Error(), warning) || !b.status().Allowed() {
					b.Errorf("the warnings are %q, and the key is refused for %q", c.warnings, b.status().Reason)
				}
			})
		})
	}
}

func TestLeaseLostInAHookStopsItAndTheSuccessStands(t *testing.T) {
	onStore(t, memstore.NewShared, func(b *bench) {
		time.AfterFunc(time.Minute, func() { b.store.LoseLeases(state.Keys, time.Now()) })
		c := b.call(hookedSpec(), succeeds)
		c.hook = hangs
		b.wantEnding(c.run(b.Context()), summary{kind: rules.Succeeded, reason: rules.ReasonHook, attempts: 1})
		b.wantElapsed(time.Minute)
		b.wantHistory("succeeded")
	})
}

// unreachableMonitor makes every ping a warning, with no network.
const unreachableMonitor = "nowhere"

func TestACallThatIsGivenBackPingsNothing(t *testing.T) {
	onBench(t, func(b *bench) {
		spec := plainSpec()
		spec.Ping = unreachableMonitor
		givenBack, failed := b.call(spec, cannotStart), b.call(spec, cannotStart)
		slot, _ := givenBack.Acquire(b.Context())
		givenBack.Execute(b.Context(), slot)
		givenBack.Finish(slot, Ending{})
		failed.run(b.Context())
		if len(givenBack.warnings) != 0 || len(failed.warnings) != 1 {
			b.Errorf("the call that was given back warned %q, and the one that failed %q", givenBack.warnings, failed.warnings)
		}
	})
}

func TestHeldOutputIsShownOnlyIfTheRunFails(t *testing.T) {
	onBench(t, func(b *bench) {
		spec := plainSpec()
		spec.OutputOnFailure, spec.Retries = true, 1
		first := process{exit: fails.exit, prints: "one "}
		for want, second := range map[string]process{"": {prints: "two"}, "one two": {exit: fails.exit, prints: "two"}} {
			var shown strings.Builder
			c := b.call(spec, first, second)
			c.Output = &shown
			c.run(b.Context())
			if shown.String() != want {
				b.Errorf("%q was shown, want %q", &shown, want)
			}
		}
	})
}

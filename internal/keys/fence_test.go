package keys

import (
	"testing"
	"time"

	"guard/internal/rules"
)

func TestFenceGrowsWhateverTheClockDoes(t *testing.T) {
	k := newClockedKeys(t)
	forgetful := rules.DefaultPolicy()
	forgetful.ForgetAfter = 0
	var last int64
	run := func(key string, policy rules.Policy, further ...Claim) {
		t.Helper()
		request := requestFor(policy)
		request.Key, request.AndKeys = key, further
		slot, _ := k.acquire(t.Context(), request)
		fence := slot.Holder().Fence
		if fence <= last {
			t.Fatalf("the fence %d follows %d", fence, last)
		}
		last = fence
		slot.Finish(t.Context(), rules.Result{Outcome: rules.Succeeded})
	}
	run("k", rules.DefaultPolicy())
	run("k", rules.DefaultPolicy())
	k.now = k.now.Add(-time.Hour)
	must(t, k.Reset(t.Context(), "k"))
	run("k", forgetful)
	run("k", forgetful)
	run("new", forgetful, Claim{Key: "k", Policy: forgetful})
	run("new", forgetful)
}

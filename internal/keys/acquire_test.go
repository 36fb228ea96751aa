package keys

import (
	"context"
	"testing"
	"time"

	"guard/internal/rules"
)

func TestAWaiterGoesOnWhenThePeriodOfARunningHolderEnds(t *testing.T) {
	t.Parallel()
	k, policy := newClockedKeys(t), hourlyPolicies()[rules.Period]
	policy.Concurrency = 2
	k.enter(policy)
	k.now = k.now.Add(time.Hour - time.Millisecond)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	waiter := newGate(k.Keys, Spec{Key: "k", Policy: policy}, nil)
	defer waiter.close()
	waits := 0
	waiter.onWait = func(Verdict) {
		waits++
		k.now = k.now.Add(time.Millisecond)
	}
	if v, err := waiter.pass(ctx, Forever); err != nil || !v.Allowed() || waits != 1 {
		t.Errorf("after %d waits: %+v, %v", waits, v.Decision, err)
	}
}

package keys

import (
	"context"
	"testing"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
)

func TestAWaiterGoesOnWhenThePeriodOfARunningHolderEnds(t *testing.T) {
	t.Parallel()
	k, policy := newClockedKeys(t), hourlyPolicies()[rules.Period]
	policy.Concurrency = 2
	k.enter(policy)
	k.now = k.now.Add(time.Hour - time.Millisecond)

	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	request, waits := requestFor(policy), 0
	request.MaxWait = state.Forever
	request.OnWait = func(Verdict) {
		waits++
		k.now = k.now.Add(time.Millisecond)
	}
	if _, v := k.acquire(ctx, request); !v.Allowed() || waits != 1 {
		t.Errorf("after %d waits: %+v", waits, v.Decision)
	}
}

package keys

import (
	"context"
	"errors"
	"testing"
	"time"

	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/state/filestore"
	"guard/internal/testkit/memstore"
	"guard/internal/timespec"
)

// clockedKeys is a file store on a clock that the test moves.
type clockedKeys struct {
	Keys
	t   *testing.T
	now time.Time
}

func newClockedKeys(t *testing.T) *clockedKeys {
	k := &clockedKeys{t: t, now: time.Date(2031, 1, 2, 15, 0, 0, 0, time.UTC)}
	store := filestore.New(t.TempDir() + "/state")
	store.Clock = func() time.Time { return k.now }
	k.Keys = Keys{Store: store, Warn: func(err error) { t.Errorf("warning: %v", err) }}
	return k
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func requestFor(policy rules.Policy) Request {
	return Request{Claim: Claim{Key: "k", Policy: policy}, Holder: rules.Holder{ID: state.NewRunID(), Guard: pid.Self()}}
}

// acquire returns a slot that is held until the test ends, or nil.
func (k *clockedKeys) acquire(ctx context.Context, request Request) (*Slot, Verdict) {
	k.t.Helper()
	slot, v, err := k.Acquire(ctx, request)
	must(k.t, err)
	if slot != nil {
		k.t.Cleanup(func() { slot.Release(context.Background()) })
	}
	return slot, v
}

func (k *clockedKeys) enter(policy rules.Policy) (*Slot, Verdict) {
	k.t.Helper()
	return k.acquire(k.t.Context(), requestFor(policy))
}

// call makes a run that succeeds at once, or returns why it may not.
func (k *clockedKeys) call(policy rules.Policy) rules.Reason {
	k.t.Helper()
	slot, v := k.enter(policy)
	if slot != nil {
		slot.Started(pid.Identity{})()
		slot.Finish(k.t.Context(), rules.Result{Outcome: rules.Succeeded})
	}
	return v.Reason
}

// admitAnyway does to a transaction what Acquire does for a call that is allowed, whatever the verdict.
func admitAnyway(tx *transaction, policy rules.Policy, id string) Verdict {
	request := requestFor(policy)
	request.Holder.ID = id
	v := tx.judge(request, request.Claim, "")
	admit([]*transaction{tx}, request)
	return v
}

// survives tidies up after a span, and reports whether the key is still there.
func (k *clockedKeys) survives(span time.Duration) bool {
	k.t.Helper()
	k.now = k.now.Add(span)
	k.sweep(k.t.Context())
	_, err := k.Status(k.t.Context(), "k")
	if !errors.Is(err, ErrNoKey) {
		must(k.t, err)
	}
	return err == nil
}

func hourlyPolicies() map[rules.Reason]rules.Policy {
	hourly := timespec.Quota{Count: 1, Per: time.Hour}
	return map[rules.Reason]rules.Policy{
		rules.Cooldown: {Concurrency: 1, Cooldown: time.Hour},
		rules.Limit:    {Concurrency: 1, Limits: []timespec.Quota{hourly}},
		rules.Rate:     {Concurrency: 1, Rate: hourly, Burst: 1},
		rules.Period:   {Concurrency: 1, OncePer: timespec.Period{Unit: "hour", Zone: "UTC"}},
	}
}

func TestAKeyIsSweptOnlyAfterItsRulesAndItsGrace(t *testing.T) {
	t.Parallel()
	for reason, policy := range hourlyPolicies() {
		k := newClockedKeys(t)
		policy.ForgetAfter = time.Minute
		k.call(policy)
		if !k.survives(61*time.Minute-time.Millisecond) || k.survives(time.Millisecond) {
			t.Errorf("%s: the key was not dropped after exactly 61 minutes", reason)
		}
	}
}

func TestARefusalHoldsUntilTheTimeThatItNamed(t *testing.T) {
	t.Parallel()
	for reason, policy := range hourlyPolicies() {
		k := newClockedKeys(t)
		k.call(rules.DefaultPolicy())
		first := k.call(policy)
		k.now = k.now.Add(59 * time.Minute)
		_, err := k.Prune(t.Context(), Pruning{Idle: new(time.Duration(0))})
		must(t, err)
		if second := k.call(policy); first != reason || second != reason {
			t.Errorf("refused for %q and then for %q, want %q twice", first, second, reason)
		}
	}
}

func TestAForgetfulCallerKeepsAnothersFacts(t *testing.T) {
	t.Parallel()
	for reason, policy := range hourlyPolicies() {
		k := newClockedKeys(t)
		k.call(policy)
		k.call(rules.Policy{Concurrency: 1})
		if !k.survives(59*time.Minute) || k.call(policy) != reason {
			t.Errorf("%s was forgotten", reason)
		}
	}
}

func TestAHeldKeyIsNeverSweptOrPruned(t *testing.T) {
	t.Parallel()
	k, policy := newClockedKeys(t), rules.Policy{Concurrency: 1}
	k.enter(policy)
	survived := k.survives(1000 * time.Hour)
	dropped, err := k.Prune(t.Context(), Pruning{Idle: new(time.Duration(0))})
	must(t, err)
	if reason := k.call(policy); !survived || dropped != 0 || reason != rules.Busy {
		t.Errorf("survived: %t, pruned: %d, refused for %q", survived, dropped, reason)
	}
}

func TestOnlyRulesThatOutlastARebootAreSynced(t *testing.T) {
	t.Parallel()
	durable := func(policy rules.Policy) bool {
		snapshot, _ := state.NopStore{}.Read(t.Context(), state.Ref{})
		snapshot.Now = time.Date(2031, 1, 2, 15, 0, 0, 0, time.UTC)
		tx, err := begin(snapshot, "k")
		must(t, err)
		admitAnyway(tx, policy, state.NewRunID())
		change, err := tx.commit()
		must(t, err)
		return change.Durable
	}
	for reason, policy := range hourlyPolicies() {
		if !durable(policy) {
			t.Errorf("%s of an hour is not synced", reason)
		}
	}
	if durable(rules.Policy{Concurrency: 1, Cooldown: time.Minute}) {
		t.Error("a cooldown of a minute is synced")
	}
}

func TestAResultThatCouldNotBeRecordedBeforeTheHookIsRecordedAfterIt(t *testing.T) {
	t.Parallel()
	store, warnings := memstore.New(), 0
	defer store.Close()
	k := &clockedKeys{t: t, Keys: Keys{Store: store, Warn: func(error) { warnings++ }}}
	slot, _ := k.enter(hourlyPolicies()[rules.Cooldown])
	slot.Started(pid.Identity{})()
	store.SetUnavailable(true)
	slot.Record(t.Context(), rules.Result{Outcome: rules.Succeeded})
	store.SetUnavailable(false)
	slot.Release(t.Context())
	status, err := k.Status(t.Context(), "k")
	must(t, err)
	if got := status.Record.Totals; warnings != 1 || got.Succeeded != 1 || status.Reason != rules.Cooldown {
		t.Errorf("after %d warnings the totals are %+v, and the next call gets %q", warnings, got, status.Reason)
	}
}

func TestAStepOfTheClockIsNoPartOfARunsDuration(t *testing.T) {
	for _, step := range []time.Duration{2 * time.Hour, -2 * time.Hour} {
		k := newClockedKeys(t)
		slot, _ := k.enter(rules.DefaultPolicy())
		slot.admittedAt, k.now = slot.admittedAt.Add(-14*time.Minute), k.now.Add(step)
		slot.Finish(t.Context(), rules.Result{Outcome: rules.Succeeded, ExitCode: new(0)})
		rows, err := k.History(t.Context(), "k")
		must(t, err)
		if took, _ := rows[0].Duration(); took.Truncate(time.Minute) != 14*time.Minute {
			t.Errorf("across a step of %s, a run of 14m took %s", step, took)
		}
	}
}

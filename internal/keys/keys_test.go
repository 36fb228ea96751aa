package keys

import (
	"errors"
	"testing"
	"time"

	"guard/internal/pid"
	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/state/filestore"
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

// enter asks for a slot, and returns the id of the run that holds it if allowed.
func (k *clockedKeys) enter(policy rules.Policy) (string, Verdict) {
	k.t.Helper()
	g := newGate(k.Keys, Spec{Key: "k", Policy: policy}, nil)
	g.holder = &rules.Holder{ID: state.NewRunID(), Guard: pid.Self()}
	k.t.Cleanup(g.close)
	v, err := g.pass(k.t.Context(), 0)
	must(k.t, err)
	return g.holder.ID, v
}

// call makes a run that succeeds at once, or returns why it may not.
func (k *clockedKeys) call(policy rules.Policy) rules.Reason {
	k.t.Helper()
	id, v := k.enter(policy)
	if v.Allowed() {
		_, err := k.update("k", func(tx *transaction) error {
			tx.end(rules.Result{Outcome: rules.Succeeded, StartedAt: tx.now, FinishedAt: tx.now}, Entry{})
			tx.release(id)
			return nil
		})
		must(k.t, err)
	}
	return v.Reason
}

// survives tidies up after a span, and reports whether the key is still there.
func (k *clockedKeys) survives(span time.Duration) bool {
	k.t.Helper()
	k.now = k.now.Add(span)
	k.sweep()
	_, err := k.Status("k")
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
		_, err := k.Prune(0)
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
	dropped, err := k.Prune(0)
	must(t, err)
	if reason := k.call(policy); !survived || dropped != 0 || reason != rules.Busy {
		t.Errorf("survived: %t, pruned: %d, refused for %q", survived, dropped, reason)
	}
}

func TestOnlyRulesThatOutlastARebootAreSynced(t *testing.T) {
	t.Parallel()
	durable := func(policy rules.Policy) bool {
		snapshot, _ := state.Nowhere{}.Read(state.Ref{})
		snapshot.Now = time.Date(2031, 1, 2, 15, 0, 0, 0, time.UTC)
		tx, err := begin(snapshot, "k")
		must(t, err)
		_, err = newGate(Keys{}, Spec{Policy: policy}, nil).judge(l)
		must(t, err)
		tx.Admit(policy, rules.Holder{ID: state.NewRunID()}, tx.now)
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

package keys

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"guard/internal/rules"
	"guard/internal/state"
	"guard/internal/testkit/memstore"
)

// hold takes or renews an owner's hold, and returns nil if it is refused.
func (k *clockedKeys) hold(owner string, length time.Duration) *rules.Holder {
	k.t.Helper()
	terms := rules.Terms{Section: true, Owner: owner, For: length, Keys: []string{"k"}}
	slot, _, err := k.Acquire(k.t.Context(), Request{
		Claim: Claim{Key: "k", Policy: rules.Policy{Concurrency: 1}}, Holder: rules.Holder{ID: state.NewRunID(), Terms: terms}, Timeout: length,
	})
	if must(k.t, err); slot == nil {
		return nil
	}
	slot.Leave(k.t.Context())
	return new(slot.Holder())
}

func TestAHoldLastsExactlyUntilItsLatestRenewalRunsOut(t *testing.T) {
	t.Parallel()
	for seed := range uint64(5) {
		k, dice := newClockedKeys(t), rand.New(rand.NewPCG(seed, 0))
		var current rules.Holder
		var until time.Time
		for step := range 100 {
			k.now = k.now.Add(time.Duration(dice.IntN(3)) * time.Hour)
			owner, length, isHeld := fmt.Sprint("owner", dice.IntN(3)), time.Duration(1+dice.IntN(4))*time.Hour, k.now.Before(until)
			_, err := k.Prune(t.Context(), Pruning{Idle: new(time.Duration(0))})
			must(t, err)
			if dice.IntN(5) == 0 && current.ID != "" {
				released, err := k.ReleaseHold(t.Context(), current, 0)
				if must(t, err); released != isHeld {
					t.Fatalf("seed %d, step %d: released: %t, held: %t", seed, step, released, isHeld)
				}
				until = k.now
				continue
			}
			switch got := k.hold(owner, length); {
			case (got == nil) != (isHeld && owner != current.Owner):
				t.Fatalf("seed %d, step %d: %s got %v beside %s, who holds until %s", seed, step, owner, got, current.Owner, until)
			case got == nil:
			case (got.Fence == current.Fence) != isHeld || got.Fence < current.Fence:
				t.Fatalf("seed %d, step %d: the fence went from %d to %d; renewed: %t", seed, step, current.Fence, got.Fence, isHeld)
			default:
				current, until = *got, k.now.Add(length)
			}
		}
	}
}

func TestAClockSetBackExtendsAHoldByItsLengthAtMost(t *testing.T) {
	t.Parallel()
	k := newClockedKeys(t)
	k.hold("first", time.Hour)
	k.now = k.now.AddDate(-1, 0, 0)
	if k.hold("second", time.Hour) != nil {
		t.Fatal("the hold was lost")
	}
	if k.now = k.now.Add(time.Hour); k.hold("second", time.Hour) == nil {
		t.Fatal("the hold outlasted its hour")
	}
}

// deafStore has presences that cannot listen, as on a full disk.
type deafStore struct{ state.Store }

type deafPresence struct{ state.Presence }

func (s deafStore) Update(ctx context.Context, refs []state.Ref, edit func([]state.Snapshot) ([]state.Change, error)) ([]state.Presence, error) {
	presences, err := s.Store.Update(ctx, refs, edit)
	for i, presence := range presences {
		if presence != nil {
			presences[i] = deafPresence{presence}
		}
	}
	return presences, err
}

func (deafPresence) Wakeups(context.Context) (<-chan struct{}, error) {
	return nil, errors.New("no space left on device")
}

func TestAWaiterThatCannotListenNoticesAResume(t *testing.T) {
	t.Parallel()
	k := Keys{Store: deafStore{memstore.New()}, Warn: func(err error) { t.Errorf("warning: %v", err) }}
	_, err := k.Pause(t.Context(), "k", 0, "")
	must(t, err)
	request, steps := requestFor(rules.DefaultPolicy()), 0
	request.MaxWait, request.OnWait = state.Forever, func(Verdict) {
		// The second step is the last before the caller sleeps.
		if steps++; steps == 2 {
			must(t, k.amend(t.Context(), "k", func(tx *transaction) error { tx.Pause = nil; return nil }))
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if slot, _, err := k.Acquire(ctx, request); slot == nil {
		t.Fatalf("no slot: %v", err)
	}
}

package rules

import (
	"encoding/json"
	"math/rand"
	"testing"
	"testing/quick"
	"time"

	"guard/internal/state"
	"guard/internal/timespec"
)

const (
	second = time.Second
	minute = time.Minute
	hour   = time.Hour
	day    = 24 * hour
)

// epoch is a Thursday.
var epoch = time.Date(2031, 1, 2, 15, 0, 0, 0, time.UTC)

func quota(count int, per time.Duration) timespec.Quota {
	return timespec.Quota{Count: count, Per: per}
}

func limited(limits ...timespec.Quota) Policy { return Policy{Concurrency: Unlimited, Limits: limits} }

func paced(rate timespec.Quota, burst int) Policy {
	return Policy{Concurrency: Unlimited, Rate: rate, Burst: burst}
}

func cooled(afterSuccess, afterFailure time.Duration) Policy {
	return Policy{Concurrency: 1, Cooldown: afterSuccess, FailureCooldown: afterFailure}
}

func oncePer(unit, zone string) Policy {
	return Policy{Concurrency: 1, OncePer: timespec.Period{Unit: unit, Zone: zone}}
}

// key takes a record through the steps that a store and a run would, on a clock of its own.
type key struct {
	Record
	t      *testing.T
	now    time.Time
	demand Demand
}

func newKey(t *testing.T) *key {
	return &key{Record: Record{Version: state.Version, Key: "k", Policy: DefaultPolicy()}, t: t, now: epoch}
}

// at sets the clock, counting from the epoch.
func (k *key) at(offset time.Duration) *key {
	k.now = epoch.Add(offset)
	return k
}

func (k *key) on(instant string) *key {
	k.t.Helper()
	var err error
	if k.now, err = time.Parse(time.RFC3339, instant); err != nil {
		k.t.Fatal(err)
	}
	return k
}

// reloaded is the key as the next process would read it.
func (k *key) reloaded() *key {
	k.t.Helper()
	other := &key{t: k.t, now: k.now}
	data, err := json.Marshal(&k.Record)
	if err == nil {
		err = state.Decode(state.Snapshot{Data: data}, &other.Record)
	}
	if err != nil {
		k.t.Fatal(err)
	}
	return other
}

// with sets what the calls from now on ask for.
func (k *key) with(demand Demand) *key {
	k.demand = demand
	return k
}

func (k *key) ask(p Policy, standing Standing) Decision {
	k.Advance(k.now)
	k.Adopt(p)
	demand := k.demand
	demand.Standing = standing
	return Judge(p, &k.Record, demand, k.now)
}

// starts returns the id of a run that must be allowed.
func (k *key) starts(p Policy) string {
	k.t.Helper()
	if d := k.ask(p, First); !d.Allowed() {
		k.t.Fatalf("refused at %s: %+v", k.now, d)
	}
	id := state.NewRunID()
	k.Admit(p, k.demand, Holder{ID: id}, k.now)
	return id
}

func (k *key) ends(id string, outcome Outcome) {
	k.End(Result{Outcome: outcome, StartedAt: k.Holder(id).StartedAt, FinishedAt: k.now})
	k.Release(id)
}

func (k *key) runs(p Policy, outcome Outcome) {
	k.t.Helper()
	k.ends(k.starts(p), outcome)
}

func (k *key) succeeds(p Policy, times int) {
	k.t.Helper()
	for range times {
		k.runs(p, Succeeded)
	}
}

// unknown is the wait of a refusal that has no RetryAt.
const unknown time.Duration = -1

func (k *key) refuses(p Policy, reason Reason, wait time.Duration) Decision {
	k.t.Helper()
	d, got := k.ask(p, First), unknown
	if !d.RetryAt.IsZero() {
		got = d.RetryAt.Sub(k.now)
	}
	if d.Reason != reason || got != wait {
		k.t.Fatalf("at %s the reason is %q with a wait of %s, want %q and %s", k.now, d.Reason, got, reason, wait)
	}
	return d
}

// forAllSeeds checks a property on the same random timelines every time.
func forAllSeeds(t *testing.T, property func(random *rand.Rand) error) {
	t.Helper()
	var failure error
	holds := func(seed int64) bool {
		failure = property(rand.New(rand.NewSource(seed)))
		return failure == nil
	}
	if err := quick.Check(holds, &quick.Config{MaxCount: 60, Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Fatalf("%v: %v", err, failure)
	}
}

// Package statetest is the conformance suite that every state.Store must pass.
package statetest

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"guard/internal/pid"
	"guard/internal/state"
)

// eventually bounds a wait for something that must happen. Only a failing test waits that long.
const eventually = 20 * time.Second

// scenario is one promise of the contract.
type scenario struct {
	name string
	test func(*place)
}

// Run checks the whole contract. For each scenario it calls newPlace, which makes an empty place;
// each call of open must return another client of that place. The suite closes the clients.
func Run(t *testing.T, newPlace func(t *testing.T) (open func() state.Store)) {
	t.Helper()
	RunSingleRecord(t, newPlace)
	runScenarios(t, newPlace, multiRecordScenarios())
}

// RunSingleRecord is Run for a place that cannot change several records in one step, such as a Redis Cluster.
func RunSingleRecord(t *testing.T, newPlace func(t *testing.T) (open func() state.Store)) {
	t.Helper()
	runScenarios(t, newPlace, slices.Concat(
		recordScenarios(), scanScenarios(), presenceScenarios(), logScenarios(), outputScenarios(),
		pauseScenarios(), dueIndexScenarios(), listScenarios()))
}

func runScenarios(t *testing.T, newPlace func(t *testing.T) (open func() state.Store), scenarios []scenario) {
	t.Helper()
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			p := &place{T: t, open: newPlace(t)}
			p.mine, p.theirs = p.client(), p.client()
			s.test(p)
		})
	}
}

// place is a test with two clients. Its helpers write through one and read through the other,
// so that nothing passes by being remembered in a client.
type place struct {
	*testing.T
	open         func() state.Store
	mine, theirs state.Store
}

func (p *place) client() state.Store {
	store := p.open()
	p.Cleanup(store.Close)
	return store
}

func key(name string) state.Ref { return state.Ref{Kind: state.Keys, Name: name} }
func job(id string) state.Ref   { return state.Ref{Kind: state.Jobs, Name: id} }

func numbered(n int) []byte { return fmt.Appendf(nil, `{"n":%d}`, n) }

// numberIn is zero for a record that does not exist.
func numberIn(data []byte) (n int) {
	_, _ = fmt.Sscanf(string(data), `{"n":%d}`, &n)
	return n
}

func write(n int) state.Change { return state.Change{Data: numbered(n), Keep: time.Hour} }

func always(change state.Change) state.Edit {
	return func(state.Snapshot) (state.Change, error) { return change, nil }
}

func waiter() state.Occupant { return state.Occupant{ID: state.NewRunID()} }
func holder() state.Occupant { return state.Occupant{ID: state.NewRunID(), Guard: pid.Self()} }

func (p *place) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *place) apply(ref state.Ref, change state.Change) state.Presence {
	p.Helper()
	presence, err := state.UpdateOne(p.Context(), p.mine, ref, always(change))
	p.must(err)
	if (presence != nil) != (change.Enter != nil) {
		p.Fatalf("Update returned presence %v for Enter %v", presence, change.Enter)
	}
	if presence != nil {
		p.Cleanup(presence.Close)
	}
	return presence
}

func (p *place) enter(ref state.Ref, run state.Occupant) state.Presence {
	p.Helper()
	change := write(1)
	change.Enter = &run
	return p.apply(ref, change)
}

func (p *place) read(ref state.Ref) state.Snapshot {
	p.Helper()
	snapshot, err := p.theirs.Read(p.Context(), ref)
	p.must(err)
	return snapshot
}

// wantData takes nil for a record that must not exist.
func (p *place) wantData(ref state.Ref, want []byte) {
	p.Helper()
	if got := p.read(ref).Data; string(got) != string(want) || (got == nil) != (want == nil) {
		p.Fatalf("record %q holds %q, want %q", ref.Name, got, want)
	}
}

func (p *place) wantPresent(ref state.Ref, run state.Occupant, want bool) {
	p.Helper()
	if got := p.read(ref).Present(run); got != want {
		p.Fatalf("Present(%s) = %v, want %v", run.ID, got, want)
	}
}

func (p *place) await(what string, done func() bool) {
	p.Helper()
	for deadline := time.Now().Add(eventually); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (p *place) receive(what string, signal <-chan struct{}) {
	p.Helper()
	select {
	case <-signal:
	case <-time.After(eventually):
		p.Fatalf("gave up waiting until %s", what)
	}
}

// race runs work on that many clients at once.
func (p *place) race(clients int, work func(state.Store) error) {
	var racers sync.WaitGroup
	start := make(chan struct{})
	for range clients {
		store := p.client()
		racers.Go(func() {
			<-start
			if err := work(store); err != nil {
				p.Error(err)
			}
		})
	}
	close(start)
	racers.Wait()
}

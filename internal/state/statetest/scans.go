package statetest

import (
	"errors"
	"slices"
	"strconv"

	"guard/internal/state"
)

func scanScenarios() []scenario {
	return []scenario{
		{"Each and UpdateAll meet every record once", everyRecordOnce},
		{"Each and UpdateAll stop at an error", scansStop},
		{"Each and UpdateAll see who is present", scansSeePresence},
		{"UpdateAll loses no racing update", updateAllRaces},
	}
}

// wantAll checks the numbers in all records of a kind, in ascending order.
func (p *place) wantAll(kind state.Kind, want ...int) {
	p.Helper()
	var got []int
	p.must(p.theirs.Each(kind, func(snapshot state.Snapshot) error {
		got = append(got, numberIn(snapshot.Data))
		return snapshot.Err
	}))
	if slices.Sort(got); !slices.Equal(got, want) {
		p.Fatalf("the %s hold %v, want %v", kind, got, want)
	}
}

func everyRecordOnce(p *place) {
	const records = 450
	var all, changed []int
	for n := range records {
		p.apply(key(strconv.Itoa(n)), write(n))
		all = append(all, n)
		if n%2 == 0 {
			changed = append(changed, n+records)
		}
	}
	p.wantAll(state.Keys, all...)
	p.must(p.mine.UpdateAll(state.Keys, func(snapshot state.Snapshot) (state.Change, error) {
		if n := numberIn(snapshot.Data); n%2 == 0 {
			return write(n + records), nil
		}
		return state.Change{Delete: true}, nil
	}))
	p.wantAll(state.Keys, changed...)
}

func scansStop(p *place) {
	p.apply(key("a"), write(1))
	p.apply(key("b"), write(2))
	enough, visits := errors.New("enough"), 0
	err := p.theirs.Each(state.Keys, func(state.Snapshot) error {
		visits++
		return enough
	})
	if !errors.Is(err, enough) || visits != 1 {
		p.Errorf("Each = %v after %d visits, want the error of the first", err, visits)
	}
	err = p.theirs.UpdateAll(state.Keys, func(state.Snapshot) (state.Change, error) {
		return state.Change{Delete: true}, enough
	})
	if !errors.Is(err, enough) {
		p.Errorf("UpdateAll = %v, want the edit's error", err)
	}
	p.wantAll(state.Keys, 1, 2)
}

func scansSeePresence(p *place) {
	run := holder()
	p.enter(key("held"), run)
	p.apply(key("idle"), write(2))
	p.must(p.theirs.Each(state.Keys, func(snapshot state.Snapshot) error {
		if held := numberIn(snapshot.Data) == 1; held != (len(snapshot.Holders()) == 1) || held && !snapshot.Present(run) {
			p.Errorf("record %s has holders %v", snapshot.Data, snapshot.Holders())
		}
		return nil
	}))
	p.must(p.theirs.UpdateAll(state.Keys, func(snapshot state.Snapshot) (state.Change, error) {
		return state.Change{Delete: len(snapshot.Holders()) == 0}, nil
	}))
	p.wantAll(state.Keys, 1)
	p.wantPresent(key("held"), run, true)
}

func updateAllRaces(p *place) {
	const clients, rounds = 4, 10
	p.apply(key("a"), write(0))
	p.apply(key("b"), write(0))
	p.race(clients, func(store state.Store) (err error) {
		for range rounds {
			err = errors.Join(err, store.UpdateAll(state.Keys, func(snapshot state.Snapshot) (state.Change, error) {
				return write(numberIn(snapshot.Data) + 1), nil
			}))
		}
		return err
	})
	p.wantAll(state.Keys, clients*rounds, clients*rounds)
}

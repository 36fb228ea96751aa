package statetest

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync/atomic"

	"guard/internal/state"
)

func scanScenarios() []scenario {
	return []scenario{
		{"Each and UpdateAll meet every record once", everyRecordOnce},
		{"Each and UpdateAll stop at an error", scansStop},
		{"Each and UpdateAll see who is present", scansSeePresence},
		{"UpdateAll loses no racing update", updateAllRaces},
		{"racing UpdateAlls count each deletion once", deletionsCountOnce},
		{"Each and UpdateAll end with their context", scansEndWithContext},
	}
}

// wantAll checks the numbers in all records of a kind, in ascending order.
func (p *place) wantAll(kind state.Kind, want ...int) {
	p.Helper()
	var got []int
	p.must(p.theirs.Each(p.Context(), kind, func(snapshot state.Snapshot) error {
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
	p.updateAll(state.Keys, records/2, func(snapshot state.Snapshot) (state.Change, error) {
		if n := numberIn(snapshot.Data); n%2 == 0 {
			return write(n + records), nil
		}
		return state.Change{Delete: true}, nil
	})
	p.wantAll(state.Keys, changed...)
}

func scansStop(p *place) {
	p.apply(key("a"), write(1))
	p.apply(key("b"), write(2))
	enough, visits := errors.New("enough"), 0
	err := p.theirs.Each(p.Context(), state.Keys, func(state.Snapshot) error {
		visits++
		return enough
	})
	if !errors.Is(err, enough) || visits != 1 {
		p.Errorf("Each = %v after %d visits, want the error of the first", err, visits)
	}
	deleted, err := p.theirs.UpdateAll(p.Context(), state.Keys, func(state.Snapshot) (state.Change, error) {
		return state.Change{Delete: true}, enough
	})
	if !errors.Is(err, enough) || deleted != 0 {
		p.Errorf("UpdateAll = %d, %v; want only the edit's error", deleted, err)
	}
	p.wantAll(state.Keys, 1, 2)
}

func scansSeePresence(p *place) {
	run := holder()
	p.enter(key("held"), run)
	p.apply(key("idle"), write(2))
	p.must(p.theirs.Each(p.Context(), state.Keys, func(snapshot state.Snapshot) error {
		if held := numberIn(snapshot.Data) == 1; held != (len(snapshot.Holders()) == 1) || held && !snapshot.Present(run) {
			p.Errorf("record %s has holders %v", snapshot.Data, snapshot.Holders())
		}
		return nil
	}))
	p.updateAll(state.Keys, 1, func(snapshot state.Snapshot) (state.Change, error) {
		return state.Change{Delete: len(snapshot.Holders()) == 0}, nil
	})
	p.wantAll(state.Keys, 1)
	p.wantPresent(key("held"), run, true)
}

func updateAllRaces(p *place) {
	const clients, rounds = 4, 10
	p.apply(key("a"), write(0))
	p.apply(key("b"), write(0))
	p.race(clients, func(store state.Store) error {
		for range rounds {
			_, err := store.UpdateAll(p.Context(), state.Keys, func(snapshot state.Snapshot) (state.Change, error) {
				return write(numberIn(snapshot.Data) + 1), nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	p.wantAll(state.Keys, clients*rounds, clients*rounds)
}

func (p *place) updateAll(kind state.Kind, wantDeleted int, edit state.Edit) {
	p.Helper()
	deleted, err := p.theirs.UpdateAll(p.Context(), kind, edit)
	p.must(err)
	if deleted != wantDeleted {
		p.Fatalf("UpdateAll counted %d deletions, want %d", deleted, wantDeleted)
	}
}

func (p *place) fill(records int) {
	p.Helper()
	for n := range records {
		p.apply(key(strconv.Itoa(n)), write(n))
	}
}

func deletionsCountOnce(p *place) {
	const records = 40
	p.fill(records)
	var total atomic.Int64
	p.race(4, func(store state.Store) error {
		deleted, err := store.UpdateAll(p.Context(), state.Keys, always(state.Change{Delete: true}))
		total.Add(int64(deleted))
		return err
	})
	if total.Load() != records {
		p.Errorf("%d deletions were counted, want %d", total.Load(), records)
	}
}

func scansEndWithContext(p *place) {
	p.fill(450)
	cause := errors.New("interrupted")
	ctx, cancel := context.WithCancelCause(p.Context())
	err := p.theirs.Each(ctx, state.Keys, func(state.Snapshot) error {
		cancel(cause)
		return nil
	})
	if !errors.Is(err, cause) {
		p.Errorf("Each = %v, want the context's cause", err)
	}
	ctx, cancel = context.WithCancelCause(p.Context())
	_, err = p.theirs.UpdateAll(ctx, state.Keys, func(state.Snapshot) (state.Change, error) {
		cancel(cause)
		return state.Change{}, nil
	})
	if !errors.Is(err, cause) {
		p.Errorf("UpdateAll = %v, want the context's cause", err)
	}
}

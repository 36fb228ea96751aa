package statetest

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"

	"guard/internal/state"
)

func multiRecordScenarios() []scenario {
	return []scenario{
		{"one update changes several records", severalRecords},
		{"a failed edit changes none of several records", severalUnchanged},
		{"one run is present in several records", presentInSeveral},
		{"racing updates of several records are atomic in any order", racingTransfers},
	}
}

func (p *place) applyAll(refs []state.Ref, changes ...state.Change) []state.Presence {
	p.Helper()
	presences, err := p.mine.Update(p.Context(), refs, func([]state.Snapshot) ([]state.Change, error) { return changes, nil })
	p.must(err)
	if len(presences) != len(refs) {
		p.Fatalf("Update returned %d presences for %d records", len(presences), len(refs))
	}
	for _, presence := range presences {
		if presence != nil {
			p.Cleanup(presence.Close)
		}
	}
	return presences
}

func severalRecords(p *place) {
	// Among so many records, some share a lock in a store that has a few hundred locks.
	const records = 60
	var refs []state.Ref
	for n := range records {
		refs = append(refs, key(strconv.Itoa(n)))
		if n > 0 {
			p.apply(refs[n], write(n))
		}
	}
	presences, err := p.mine.Update(p.Context(), refs, func(snapshots []state.Snapshot) ([]state.Change, error) {
		changes := make([]state.Change, records)
		for n, snapshot := range snapshots {
			if numberIn(snapshot.Data) != n || !snapshot.Now.Equal(snapshots[0].Now) {
				p.Errorf("snapshot %d holds %s at %v, and the first is at %v", n, snapshot.Data, snapshot.Now, snapshots[0].Now)
			}
		}
		changes[0], changes[2], changes[records-1] = write(100), state.Change{Delete: true}, write(101)
		changes[3].Events = []state.Event{event(state.RunLog, "", 3)}
		return changes, nil
	})
	p.must(err)
	if !slices.Equal(presences, make([]state.Presence, records)) {
		p.Errorf("the presences are %v, want a nil for each record", presences)
	}
	p.wantData(refs[0], numbered(100))
	p.wantData(refs[1], numbered(1))
	p.wantData(refs[2], nil)
	p.wantData(refs[records-1], numbered(101))
	p.wantEvents(refs[3], state.RunLog, row{3, 1})
	p.wantEvents(refs[0], state.RunLog)
}

func severalUnchanged(p *place) {
	refusal := errors.New("no")
	_, err := p.mine.Update(p.Context(), []state.Ref{key("a"), key("b")}, func([]state.Snapshot) ([]state.Change, error) {
		return []state.Change{write(1), write(2)}, refusal
	})
	if !errors.Is(err, refusal) {
		p.Errorf("Update = %v, want the edit's error", err)
	}
	p.wantAll(state.Keys)
}

func presentInSeveral(p *place) {
	refs, run := []state.Ref{key("a"), key("b"), key("c"), key("d")}, waiter()
	enter := write(1)
	enter.Enter = &run
	presences := p.applyAll(refs, enter, enter, enter, write(1))
	if slices.Index(presences, nil) != 3 {
		p.Fatalf("the presences are %v, want all but the last", presences)
	}
	stays, goes := p.watchUntilGone(refs[2], run), p.watchUntilGone(refs[0], run)
	p.apply(refs[0], leave(run))
	presences[1].Close()
	p.receive("the watcher of the record that was left wakes", goes)
	for i, want := range []bool{false, false, true, false} {
		p.wantPresent(refs[i], run, want)
	}
	p.apply(refs[2], leave(run))
	p.receive("the other watcher wakes", stays)
}

// racingTransfers moves units between records, whose sum must be the same whenever an edit that counts sees it.
func racingTransfers(p *place) {
	const clients, rounds, each = 6, 10, 1000
	refs := []state.Ref{key("a"), key("b"), key("c")}
	p.applyAll(refs, write(each), write(each), write(each))
	seeds := make(chan uint64, clients)
	for seed := range uint64(clients) {
		seeds <- seed
	}
	p.race(clients, func(store state.Store) error {
		random, order := rand.New(rand.NewPCG(<-seeds, 0)), slices.Clone(refs)
		for range rounds {
			random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
			sum := 0
			_, err := store.Update(p.Context(), order, func(snapshots []state.Snapshot) ([]state.Change, error) {
				from, to, other := numberIn(snapshots[0].Data), numberIn(snapshots[1].Data), numberIn(snapshots[2].Data)
				sum = from + to + other
				return []state.Change{write(from - 1), write(to + 1), {}}, nil
			})
			if err != nil {
				return err
			}
			if sum != 3*each {
				p.Errorf("an update saw a sum of %d, want %d", sum, 3*each)
			}
		}
		return nil
	})
}

package statetest

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"guard/internal/state"
)

func recordScenarios() []scenario {
	return []scenario{
		{"an empty place has nothing", emptyPlace},
		{"a record is written, replaced and deleted", writeReplaceDelete},
		{"a failed or zero edit changes nothing", editsThatChangeNothing},
		{"any text is a name of its own", awkwardNames},
		{"kinds are apart", kindsAreApart},
		{"a large record survives", largeRecord},
		{"an urgent change is a change", urgentChange},
		{"setting aside makes way for new data", setAside},
		{"racing updates each count once", racingUpdates},
		{"the clock does not run backwards", clockAdvances},
		{"a record goes after its keep", expiry},
		{"writing again renews the keep", keepIsRenewed},
	}
}

func emptyPlace(p *place) {
	snapshot := p.read(key("k"))
	if snapshot.Data != nil || snapshot.Err != nil || snapshot.Place == "" {
		p.Errorf("snapshot = %+v, want only a time and a place", snapshot)
	}
	if snapshot.Present(waiter()) || len(snapshot.Holders()) != 0 || snapshot.Note(state.NewRunID()) != nil {
		p.Error("somebody is present")
	}
	p.wantAll(state.Keys)
	p.wantEvents(key("k"), state.RunLog)
	p.wantDue()
	p.must(p.mine.Wake(p.Context(), key("k"), state.NewRunID()))
	p.must(p.mine.Sweep(p.Context(), state.Keys, always(write(1))))
	p.updateAll(state.Keys, 0, always(write(1)))
	p.apply(key("k"), state.Change{Delete: true})
	p.wantAll(state.Keys)
}

func writeReplaceDelete(p *place) {
	p.apply(key("k"), write(1))
	p.wantData(key("k"), numbered(1))
	_, err := state.UpdateOne(p.Context(), p.theirs, key("k"), func(snapshot state.Snapshot) (state.Change, error) {
		return state.Change{Data: numbered(numberIn(snapshot.Data) + 1), Keep: state.Forever, Durable: true}, nil
	})
	p.must(err)
	p.wantData(key("k"), numbered(2))
	p.apply(key("k"), state.Change{Delete: true})
	p.wantData(key("k"), nil)
	p.apply(key("k"), write(3))
	p.wantData(key("k"), numbered(3))
}

func editsThatChangeNothing(p *place) {
	p.apply(key("k"), write(1))
	refusal, run := errors.New("no"), waiter()
	presence, err := state.UpdateOne(p.Context(), p.mine, key("k"), func(state.Snapshot) (state.Change, error) {
		return state.Change{Data: numbered(2), Keep: time.Hour, Enter: &run}, refusal
	})
	if !errors.Is(err, refusal) || err.Error() != refusal.Error() || presence != nil {
		p.Errorf("Update = %v, %v; want only the edit's error", presence, err)
	}
	p.apply(key("k"), state.Change{})
	p.apply(key("other"), state.Change{})
	p.wantAll(state.Keys, 1)
	p.wantPresent(key("k"), run, false)
}

func awkwardNames(p *place) {
	names := []string{
		"a", "A", "a/b", "a_b", "../x", ".", " a", "a\n", "a\x00b", "é", "e\u0301", "*", "[a]", `\`,
		"{a}", "{}", "a}", "a%7D", "}{", "a:keys:b", strings.Repeat("x", 1024), strings.Repeat("x", 1023),
	}
	var numbers []int
	for i, name := range names {
		p.apply(key(name), write(i))
		numbers = append(numbers, i)
	}
	for i, name := range names {
		p.wantData(key(name), numbered(i))
	}
	p.wantAll(state.Keys, numbers...)
}

func kindsAreApart(p *place) {
	kinds := []state.Kind{state.Keys, state.Pauses, state.Jobs, state.Backlogs, state.Workers}
	for i, kind := range kinds {
		p.apply(state.Ref{Kind: kind, Name: "same"}, write(i))
	}
	for i, kind := range kinds {
		p.wantAll(kind, i)
	}
}

func largeRecord(p *place) {
	data := fmt.Appendf(nil, `{"text":"%s"}`, strings.Repeat("é ", 500_000))
	p.apply(key("k"), state.Change{Data: data, Keep: time.Hour})
	if got := p.read(key("k")).Data; string(got) != string(data) {
		p.Errorf("read %d bytes that differ from the %d written", len(got), len(data))
	}
}

func urgentChange(p *place) {
	for n := range 3 {
		change := write(n)
		change.Urgent = true
		p.apply(key("k"), change)
		p.wantAll(state.Keys, n)
	}
}

func setAside(p *place) {
	for n := range 3 {
		change := write(n)
		change.SetAside = n > 0
		p.apply(key("k"), change)
		p.wantAll(state.Keys, n)
	}
}

func racingUpdates(p *place) {
	const clients, rounds = 10, 10
	p.race(clients, func(store state.Store) error {
		for range rounds {
			_, err := state.UpdateOne(p.Context(), store, key("k"), func(snapshot state.Snapshot) (state.Change, error) {
				change := write(numberIn(snapshot.Data) + 1)
				change.Events = []state.Event{event(state.RunLog, "row", 0)}
				return change, nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	p.wantData(key("k"), numbered(clients*rounds))
	p.wantEvents(key("k"), state.RunLog, row{0, clients * rounds})
}

func clockAdvances(p *place) {
	first := p.read(key("k")).Now
	if off := time.Since(first).Abs(); off > time.Minute {
		p.Errorf("the store's clock is %v from this one", off)
	}
	p.await("the clock moves", func() bool {
		now := p.read(key("k")).Now
		if now.Before(first) {
			p.Fatalf("the clock went from %v to %v", first, now)
		}
		return now.After(first)
	})
}

const (
	shortKeep = 100 * time.Millisecond
	// stillNeeded marks a record for a sweep to write again: a store may offer one when an earlier Keep runs out.
	stillNeeded = 99
)

// sweptAway sweeps as guard does, dropping what nobody holds, and reports whether the record is gone.
func (p *place) sweptAway(ref state.Ref) bool {
	p.must(p.theirs.Sweep(p.Context(), ref.Kind, func(snapshot state.Snapshot) (state.Change, error) {
		switch {
		case numberIn(snapshot.Data) == stillNeeded:
			return write(stillNeeded), nil
		case len(snapshot.Holders()) > 0:
			return state.Change{Data: snapshot.Data, Keep: shortKeep}, nil
		}
		return state.Change{Delete: true}, nil
	}))
	return p.read(ref).Data == nil
}

// outlast waits until a record with a short keep, written now, has gone.
func (p *place) outlast() {
	written := p.read(key("brief")).Now
	p.apply(key("brief"), state.Change{Data: numbered(0), Keep: shortKeep, Events: []state.Event{event(state.RunLog, "", 0)}})
	p.await("a brief record goes", func() bool { return p.sweptAway(key("brief")) })
	if lived := p.read(key("brief")).Now.Sub(written); lived < shortKeep-time.Millisecond {
		p.Errorf("a record went after %v of its %v", lived, shortKeep)
	}
}

func expiry(p *place) {
	p.apply(key("hour"), write(1))
	p.apply(key("forever"), state.Change{Data: numbered(2), Keep: state.Forever})
	p.outlast()
	p.wantAll(state.Keys, 1, 2)
	p.wantEvents(key("brief"), state.RunLog)
	p.apply(key("brief"), write(3))
	p.wantEvents(key("brief"), state.RunLog)
}

func keepIsRenewed(p *place) {
	p.apply(key("lengthened"), state.Change{Data: numbered(1), Keep: shortKeep})
	p.apply(key("lengthened"), write(stillNeeded))
	p.outlast()
	p.wantAll(state.Keys, stillNeeded)
}

package statetest

import "guard/internal/state"

func pauseScenarios() []scenario {
	return []scenario{
		{"a read-only record is shown and never changed", readOnlyIsShown},
		{"a read-only record may change during the edit", readOnlyIsNotGuarded},
		{"a pause has presences and expires", pausesAreRecords},
	}
}

func pause() state.Ref { return state.Ref{Kind: state.Pauses, Name: "all"} }

func readOnly(ref state.Ref) state.Ref {
	ref.ReadOnly = true
	return ref
}

func readOnlyIsShown(p *place) {
	for _, other := range []state.Ref{pause(), job("j"), key("other")} {
		for _, want := range [][]byte{nil, numbered(7)} {
			p.apply(other, state.Change{Data: want, Keep: state.Forever})
			run, ignored := waiter(), write(8)
			ignored.Enter = &run
			refs := []state.Ref{readOnly(other), key("k"), readOnly(key("missing"))}
			presences, err := p.mine.Update(p.Context(), refs, func(snapshots []state.Snapshot) ([]state.Change, error) {
				shown := snapshots[0]
				if string(shown.Data) != string(want) || (shown.Data == nil) != (want == nil) || shown.Present(run) {
					p.Errorf("the %s record is shown as %q, want %q and nobody present", other.Kind, shown.Data, want)
				}
				if !shown.Now.Equal(snapshots[1].Now) {
					p.Errorf("the snapshots are at %v and %v", shown.Now, snapshots[1].Now)
				}
				return []state.Change{ignored, write(numberIn(shown.Data)), ignored}, nil
			})
			p.must(err)
			if len(presences) != len(refs) || presences[0] != nil {
				p.Errorf("the presences are %v, want a nil for each record", presences)
			}
			p.wantData(other, want)
			p.wantData(key("k"), numbered(numberIn(want)))
			p.wantData(key("missing"), nil)
		}
	}
}

func readOnlyIsNotGuarded(p *place) {
	edits := 0
	_, err := p.mine.Update(p.Context(), []state.Ref{key("k"), readOnly(pause())}, func([]state.Snapshot) ([]state.Change, error) {
		edits++
		_, err := state.UpdateOne(p.Context(), p.theirs, pause(), always(write(edits)))
		return []state.Change{write(1), {}}, err
	})
	p.must(err)
	p.wantData(key("k"), numbered(1))
	p.wantData(pause(), numbered(edits))
}

func pausesAreRecords(p *place) {
	run := waiter()
	p.enter(pause(), run)
	p.wantPresent(pause(), run, true)
	p.wantPresent(key("all"), run, false)
	gone := p.watchUntilGone(pause(), run)
	p.apply(pause(), state.Change{Data: numbered(1), Keep: shortKeep, Leave: []string{run.ID}})
	p.receive("the watcher wakes", gone)
	p.await("the pause goes", func() bool { return p.sweptAway(pause()) })
}

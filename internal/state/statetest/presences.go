package statetest

import (
	"context"
	"sync/atomic"
	"time"

	"guard/internal/pid"
	"guard/internal/state"
)

func presenceScenarios() []scenario {
	return []scenario{
		{"a run is present until it leaves", presentUntilLeft},
		{"a waiter is present until it closes", presentUntilClosed},
		{"one change turns a waiter into a holder", waiterBecomesHolder},
		{"holders are found without the data", holdersWithoutData},
		{"a note is kept with a presence", notesAreKept},
		{"only a lease has no descriptor", leasesSpanHosts},
		{"a run can enter a record that has no data", enterWithoutData},
		{"a held record outlasts its keep", heldRecordStays},
		{"racers never share a slot", racersExclude},
		{"Watch returns when the run leaves", watchSeesLeave},
		{"Watch returns when the run closes", watchSeesClose},
		{"Watch does not wait for an absent run", watchAbsent},
		{"Watch blocks until its context ends", watchBlocks},
		{"a listener hears every later wakeup", wakeupsArrive},
	}
}

func leave(runs ...state.Occupant) state.Change {
	change := write(1)
	for _, run := range runs {
		change.Leave = append(change.Leave, run.ID)
	}
	return change
}

func presentUntilLeft(p *place) {
	first, second := holder(), holder()
	presence := p.enter(key("k"), first)
	presence.Attach(pid.Self(), nil)
	p.enter(key("k"), second)
	p.wantPresent(key("k"), first, true)

	p.apply(key("k"), leave(first, waiter()))
	p.wantHolders(key("k"), second)
	presence.Close()
	presence.Close()
	p.wantPresent(key("k"), second, true)
	select {
	case <-presence.Lost():
		p.Error("a run that left was reported lost")
	default:
	}
}

func presentUntilClosed(p *place) {
	run := waiter()
	presence := p.enter(key("k"), run)
	p.wantPresent(key("k"), run, true)
	presence.Close()
	p.wantPresent(key("k"), run, false)
	p.wantData(key("k"), numbered(1))
	p.apply(key("k"), leave(run))
}

func waiterBecomesHolder(p *place) {
	ticket, run := waiter(), holder()
	waiting := p.enter(key("k"), ticket)
	change := leave(ticket)
	change.Enter = &run
	p.apply(key("k"), change)
	p.wantPresent(key("k"), ticket, false)
	waiting.Close()
	p.wantHolders(key("k"), run)
}

func (p *place) wantHolders(ref state.Ref, want state.Occupant) {
	p.Helper()
	snapshot := p.read(ref)
	if got := snapshot.Holders(); len(got) != 1 || got[0].ID != want.ID || got[0].Guard != want.Guard || !snapshot.Present(want) {
		p.Fatalf("Holders() = %+v, want only %+v, and present", got, want)
	}
}

func holdersWithoutData(p *place) {
	run := holder()
	p.enter(key("k"), run)
	p.enter(key("k"), waiter())
	p.enter(key("other"), holder())
	p.wantHolders(key("k"), run)
	p.apply(key("k"), state.Change{Delete: true})
	p.wantData(key("k"), nil)
	p.wantHolders(key("k"), run)
}

func (p *place) wantNote(ref state.Ref, run state.Occupant, want []byte) {
	p.Helper()
	if got := p.read(ref).Note(run.ID); string(got) != string(want) || (got == nil) != (want == nil) {
		p.Fatalf("the note is %q, want %q", got, want)
	}
}

func notesAreKept(p *place) {
	run, ticket, silent := holder(), waiter(), waiter()
	run.Note, ticket.Note = []byte(`{"text":"é \n 1 2 \"3\""}`), numbered(2)
	presence := p.enter(key("k"), run)
	p.enter(key("k"), ticket)
	p.enter(key("k"), silent)
	p.apply(key("k"), state.Change{Delete: true})
	p.wantNote(key("k"), run, run.Note)
	p.wantNote(key("k"), ticket, ticket.Note)
	p.wantNote(key("k"), silent, nil)
	p.wantNote(key("other"), run, nil)
	p.wantHolders(key("k"), run)
	if got := p.read(key("k")).Holders()[0].Note; string(got) != string(run.Note) {
		p.Errorf("Holders() gives the note %q, want %q", got, run.Note)
	}
	if !p.mine.Traits().Leases {
		for n, command := range []pid.Identity{pid.Self(), {}} {
			presence.Attach(command, numbered(n))
			p.wantNote(key("k"), run, numbered(n))
			if got := p.read(key("k")).Holders()[0].Command; got != command {
				p.Errorf("the command is %v, want %v", got, command)
			}
		}
	}
	p.apply(key("k"), leave(run))
	p.wantNote(key("k"), run, nil)
}

func leasesSpanHosts(p *place) {
	if descriptor := p.enter(key("k"), holder()).Descriptor(); (descriptor == nil) != p.mine.Traits().Leases {
		p.Errorf("the descriptor is %v, and Leases is %v", descriptor, p.mine.Traits().Leases)
	}
}

func enterWithoutData(p *place) {
	workers, run := state.Ref{Kind: state.Workers, Name: "all"}, waiter()
	p.apply(workers, state.Change{Enter: &run})
	p.wantPresent(workers, run, true)
	p.wantData(workers, nil)
	p.wantAll(state.Workers)
}

func heldRecordStays(p *place) {
	run := holder()
	p.apply(key("k"), state.Change{Data: numbered(1), Keep: shortKeep, Enter: &run})
	p.outlast()
	p.wantData(key("k"), numbered(1))
	p.apply(key("k"), state.Change{Data: numbered(2), Keep: shortKeep, Leave: []string{run.ID}})
	p.await("the record goes", func() bool { return p.sweptAway(key("k")) })
}

func racersExclude(p *place) {
	var inside atomic.Int32
	p.race(8, func(store state.Store) error {
		for run := holder(); ; {
			var ahead []state.Occupant
			presence, err := state.UpdateOne(p.Context(), store, key("k"), func(snapshot state.Snapshot) (state.Change, error) {
				if ahead = snapshot.Holders(); len(ahead) > 0 {
					return state.Change{}, nil
				}
				return state.Change{Data: numbered(1), Keep: time.Hour, Enter: &run}, nil
			})
			if err != nil {
				return err
			}
			if presence == nil {
				store.Watch(p.Context(), key("k"), ahead[0])
				continue
			}
			if inside.Add(1) != 1 {
				p.Error("two are inside")
			}
			time.Sleep(time.Millisecond)
			inside.Add(-1)
			_, err = state.UpdateOne(p.Context(), store, key("k"), always(leave(run)))
			return err
		}
	})
}

// watchUntilGone watches as a waiter does, and closes the channel when the run is absent.
func (p *place) watchUntilGone(ref state.Ref, run state.Occupant) <-chan struct{} {
	gone := make(chan struct{})
	go func() {
		for p.Context().Err() == nil {
			p.theirs.Watch(p.Context(), ref, run)
			// Only the id is asked about, as the process that stands for a holder's guard lives on.
			if snapshot, err := p.theirs.Read(p.Context(), ref); err == nil && !snapshot.Present(state.Occupant{ID: run.ID}) {
				close(gone)
				return
			}
		}
	}()
	return gone
}

func watchSeesLeave(p *place) {
	// The pauses move the departure across the moment at which the watchers start to listen.
	for pause := time.Duration(0); pause < 20*time.Millisecond; pause = 2*pause + 50*time.Microsecond {
		run := holder()
		p.enter(key("k"), run)
		first, second := p.watchUntilGone(key("k"), run), p.watchUntilGone(key("k"), run)
		time.Sleep(pause)
		p.apply(key("k"), leave(run))
		p.receive("one watcher wakes", first)
		p.receive("the other watcher wakes", second)
	}
}

func watchSeesClose(p *place) {
	run := waiter()
	presence := p.enter(key("k"), run)
	gone := p.watchUntilGone(key("k"), run)
	presence.Close()
	p.receive("the watcher wakes", gone)
}

func watchAbsent(p *place) {
	p.receive("the watcher returns", p.watchUntilGone(key("k"), waiter()))
}

func watchBlocks(p *place) {
	run := holder()
	p.enter(key("k"), run)
	ctx, cancel := context.WithTimeout(p.Context(), 200*time.Millisecond)
	defer cancel()
	returns, done := 0, make(chan struct{})
	go func() {
		defer close(done)
		for ; ctx.Err() == nil; returns++ {
			p.theirs.Watch(ctx, key("k"), run)
		}
	}()
	p.receive("Watch returns", done)
	if returns > 3 {
		p.Errorf("Watch returned %d times for a run that stayed", returns)
	}
}

func wakeupsArrive(p *place) {
	run, other := waiter(), waiter()
	presence := p.enter(job("j"), run)
	p.must(p.theirs.Wake(p.Context(), job("j"), run.ID))
	wakeups, err := presence.Wakeups(p.Context())
	p.must(err)
	otherWakeups, err := p.enter(job("j"), other).Wakeups(p.Context())
	p.must(err)
	for range 3 {
		p.must(p.theirs.Wake(p.Context(), job("j"), run.ID))
		p.receive("the wakeup arrives", wakeups)
	}
	select {
	case <-otherWakeups:
		p.Error("another run was woken")
	default:
	}
	// Nobody listens to these, and the sender must not be held up.
	for range 100 {
		p.must(p.theirs.Wake(p.Context(), job("j"), run.ID))
	}
	p.receive("the wakeup arrives", wakeups)
	presence.Close()
	p.must(p.theirs.Wake(p.Context(), job("j"), run.ID))
}

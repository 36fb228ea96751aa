package statetest

import (
	"slices"
	"time"

	"guard/internal/state"
)

func dueIndexScenarios() []scenario {
	return []scenario{
		{"due jobs come soonest first", dueInOrder},
		{"a job is never due early", neverEarly},
		{"an entry is moved and removed by its time", entriesMove},
	}
}

// wantDue returns the sleep that the store advises.
func (p *place) wantDue(want ...state.DueJob) time.Duration {
	p.Helper()
	got, sleep, err := p.theirs.Due(p.Context())
	p.must(err)
	if !slices.EqualFunc(got, want, func(a, b state.DueJob) bool { return a.Job == b.Job && a.Due.Equal(b.Due) }) {
		p.Fatalf("Due() = %v, want %v", got, want)
	}
	return sleep
}

func (p *place) wantAny(want state.DueJob) {
	p.Helper()
	got, err := p.theirs.Any(p.Context())
	p.must(err)
	if got.Compare(want) != 0 {
		p.Fatalf("Any() = %v, want %v", got, want)
	}
}

func (p *place) enqueue(id string, in time.Duration) state.DueJob {
	p.Helper()
	due := p.read(job(id)).Now.Add(in).Truncate(time.Millisecond)
	p.apply(job(id), state.Change{Data: numbered(1), Keep: state.Forever, Enqueue: due})
	return state.DueJob{Job: id, Due: due}
}

func dueInOrder(p *place) {
	if sleep := p.wantDue(); sleep != state.Forever {
		p.Errorf("an empty due index advises a sleep of %v", sleep)
	}
	second, third, first := p.enqueue("b", -2*time.Hour), p.enqueue("a", -time.Second), p.enqueue("c", -400*time.Hour)
	p.enqueue("d", 100*time.Hour)
	p.enqueue("e", 3*time.Hour)
	// Asking takes nothing off the due index.
	for range 2 {
		if sleep := p.wantDue(first, second, third); sleep <= 0 || sleep > 3*time.Hour {
			p.Errorf("with a job in 3h, the advised sleep is %v", sleep)
		}
	}
}

func neverEarly(p *place) {
	entry := p.enqueue("a", 100*time.Millisecond)
	p.wantAny(entry)
	p.await("the job is due", func() bool {
		entries, sleep, err := p.theirs.Due(p.Context())
		p.must(err)
		if len(entries) == 0 && sleep > 100*time.Millisecond {
			p.Fatalf("a sleep of %v would miss the job", sleep)
		}
		return len(entries) > 0
	})
	if now := p.read(job("a")).Now; now.Before(entry.Due) {
		p.Errorf("due %v early", entry.Due.Sub(now))
	}
	p.wantDue(entry)
}

func entriesMove(p *place) {
	old := p.enqueue("a", -time.Hour)
	moved := state.DueJob{Job: "a", Due: old.Due.Add(time.Minute)}
	p.apply(job("a"), state.Change{Data: numbered(2), Keep: state.Forever, Dequeue: old.Due, Enqueue: moved.Due})
	p.wantDue(moved)
	p.apply(job("a"), state.Change{Dequeue: old.Due})
	p.apply(job("a"), state.Change{Enqueue: moved.Due})
	p.wantDue(moved)

	// An entry can be dropped after its record, as a crash may leave one.
	p.apply(job("a"), state.Change{Delete: true})
	p.apply(job("a"), state.Change{Dequeue: moved.Due})
	if sleep := p.wantDue(); sleep != state.Forever {
		p.Errorf("an emptied due index advises a sleep of %v", sleep)
	}
	p.wantAll(state.Jobs)
	p.wantAny(state.DueJob{})
	p.wantAny(p.enqueue("b", 9000*time.Hour))
}

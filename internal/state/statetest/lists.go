package statetest

import (
	"slices"
	"time"

	"guard/internal/state"
)

func listScenarios() []scenario {
	return []scenario{
		{"a list has its own jobs and no others", listsAreApart},
		{"a job leaves its lists as it is deleted", deletionUnlists},
		{"the clock is that of the snapshots", clockAgrees},
	}
}

func (p *place) wantListed(list string, want ...string) {
	p.Helper()
	got, err := p.theirs.Listed(p.Context(), list)
	p.must(err)
	if slices.Sort(got); !slices.Equal(got, want) {
		p.Fatalf("Listed(%q) = %q, want %q", list, got, want)
	}
}

func members(id string, lists ...string) (all []state.Member) {
	for _, list := range lists {
		all = append(all, state.Member{List: list, Job: id})
	}
	return all
}

func listsAreApart(p *place) {
	const odd = "../{a} *\x00é"
	p.wantListed("k")
	p.apply(job("a"), state.Change{Data: numbered(1), Keep: state.Forever, Durable: true, List: members("a", "k", odd)})
	p.apply(job("b"), state.Change{Data: numbered(1), Keep: state.Forever, List: members("b", "k", "K")})
	p.wantListed("k", "a", "b")
	p.wantListed(odd, "a")
	p.apply(job("a"), state.Change{Data: numbered(2), Keep: time.Hour, Unlist: members("a", "k", "never"), List: members("a", "ended")})
	p.wantListed("k", "b")
	p.wantListed("K", "b")
	p.wantListed("ended", "a")
	p.apply(job("b"), state.Change{Unlist: members("b", "k")})
	p.wantListed("k")
	p.wantData(job("b"), numbered(1))
}

func deletionUnlists(p *place) {
	p.apply(job("a"), state.Change{Data: numbered(1), Keep: time.Hour, List: members("a", "k")})
	_, err := p.mine.UpdateAll(p.Context(), state.Jobs, always(state.Change{Delete: true, Unlist: members("a", "k")}))
	p.must(err)
	p.wantListed("k")
}

func clockAgrees(p *place) {
	before := p.read(key("k")).Now
	now, err := p.mine.Now(p.Context())
	p.must(err)
	if after := p.read(key("k")).Now; now.Before(before) || now.After(after) {
		p.Errorf("Now() = %v, between snapshots at %v and %v", now, before, after)
	}
}

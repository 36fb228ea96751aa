package checker

import (
	"slices"
	"testing"
	"time"
)

func TestHistory(t *testing.T) {
	ended := func(edit func(*story)) func(*story) {
		return func(s *story) {
			s.job(Schedule, "a", "failed").logs(20, Started, Failed)
			edit(s)
		}
	}
	lose := func(s *story) { s.History = nil }
	repeat := func(s *story) { s.History = append(s.History, s.History[0]) }
	fill := func(s *story, sinceEnd time.Duration) {
		at := s.Jobs[0].FinishedAt.Add(sinceEnd)
		s.FullDisks = []Span{{at, at}}
	}
	replaced := func(s *story) { s.job(Schedule, "a", ""); s.call(Replace, 20, 30) }
	hear(t, []trial{
		{"one row", Key{}, ended(func(*story) {}), kept},
		{"no row", Key{}, ended(lose), Histories},
		{"two rows", Key{}, ended(repeat), Histories},
		{"a row on a further key too", Key{}, ended(func(s *story) { repeat(s); s.History[1].Key = "other" }), kept},
		{"a row on a further key alone", Key{}, ended(func(s *story) { s.History[0].Key = "other" }), Histories},
		{"a row under another id", Key{}, ended(func(s *story) { s.History[0].ID = "b" }), Histories},
		{"a row that disagrees", Key{}, ended(func(s *story) { s.History[0].Outcome = "succeeded" }), Histories},
		{"expired in silence", Key{}, func(s *story) { s.job(Schedule, "a", "expired"); lose(s) }, Histories},
		{"withdrawn in silence", Key{}, func(s *story) { s.job(Park, "a", "pending"); lose(s) }, Histories},
		{"a key that forgets", Key{Forgets: true}, ended(lose), kept},
		{"two rows on a key that forgets", Key{Forgets: true}, ended(repeat), Histories},
		{"pruned", Key{}, ended(func(s *story) { lose(s); s.call(Prune, 40, 50) }), kept},
		{"a prune before the job", Key{}, ended(func(s *story) { lose(s); s.call(Prune, 0, 5) }), Histories},
		{"pushed out", Key{}, ended(func(s *story) { s.History = slices.Repeat([]Row{{Key: "k"}}, historyLength) }), kept},
		{"replaced", Key{}, replaced, kept},
		{"replaced, with a row", Key{}, func(s *story) { replaced(s); s.History = []Row{{"k", "a", "a", "cancelled", ""}} }, Histories},
		{"replaced after its runner was killed", Key{}, func(s *story) { replaced(s); s.History = []Row{{"k", "a", "a", "failed", "interrupted"}} }, kept},
		{"no row on a full disk", Key{}, ended(func(s *story) { lose(s); fill(s, 0) }), kept},
		{"no row long after a full disk", Key{}, ended(func(s *story) { lose(s); fill(s, -time.Minute) }), Histories},
	})
}

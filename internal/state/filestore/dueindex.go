package filestore

import (
	"context"
	"slices"
	"time"

	"guard/internal/state"
)

func dueIndexOf(area *dir) wheel { return wheel{area, "agenda"} }

// Due implements state.DueIndex.
func (s *Store) Due(context.Context) ([]state.DueJob, time.Duration, error) {
	area, err := s.area(state.Jobs, existing)
	if err != nil {
		return nil, state.Forever, ignoreMissing(err)
	}
	defer area.close()
	found, next, err := dueIndexOf(area).due(s.now(), everything)
	entries := make([]state.DueJob, len(found))
	for i, entry := range found {
		entries[i] = state.DueJob{Job: entry.name, Due: entry.at}
	}
	slices.SortFunc(entries, state.DueJob.Compare)
	if next.IsZero() {
		return entries, state.Forever, err
	}
	return entries, max(0, next.Sub(s.now())), err
}

// Any implements state.DueIndex.
func (s *Store) Any(context.Context) (state.DueJob, error) {
	area, err := s.area(state.Jobs, existing)
	if err != nil {
		return state.DueJob{}, ignoreMissing(err)
	}
	defer area.close()
	endOfTime := time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC)
	found, _, err := dueIndexOf(area).due(endOfTime, 1)
	if len(found) == 0 {
		return state.DueJob{}, err
	}
	return state.DueJob{Job: found[0].name, Due: found[0].at}, nil
}

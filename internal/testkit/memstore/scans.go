package memstore

import (
	"context"
	"slices"
	"time"

	"guard/internal/state"
)

// forEach visits the records of a kind that exist now.
func (s *Store) forEach(ctx context.Context, kind state.Kind, onlyExpired bool, visit func(state.Ref) error) error {
	var refs []state.Ref
	err := s.locked(ctx, func() {
		for ref, r := range s.records {
			if ref.Kind == kind && r.data != nil && (!onlyExpired || !r.keepUntil.After(time.Now())) {
				refs = append(refs, ref)
			}
		}
	})
	for i := 0; err == nil && i < len(refs); i++ {
		err = visit(refs[i])
	}
	return err
}

// Each implements state.Records.
func (s *Store) Each(ctx context.Context, kind state.Kind, visit func(state.Snapshot) error) error {
	return s.EachWithEvents(ctx, kind, time.Time{}, func(snapshot state.Snapshot, _ []state.Event) error { return visit(snapshot) })
}

// EachWithEvents implements state.Logs.
func (s *Store) EachWithEvents(ctx context.Context, kind state.Kind, since time.Time, visit func(state.Snapshot, []state.Event) error) error {
	return s.forEach(ctx, kind, false, func(ref state.Ref) error {
		var snapshot state.Snapshot
		var events []state.Event
		err := s.locked(ctx, func() {
			logs := s.record(ref).logs
			snapshot, events = s.snapshot(ref, time.Now()), slices.Concat(logs[state.RunLog], logs[state.RefusalLog])
		})
		if err != nil || snapshot.Data == nil {
			return err
		}
		return visit(snapshot, slices.DeleteFunc(events, func(event state.Event) bool { return event.LastAt.Before(since) }))
	})
}

// Sweep implements state.Records.
func (s *Store) Sweep(ctx context.Context, kind state.Kind, edit state.Edit) error {
	_, err := s.updateEach(ctx, kind, true, edit)
	return err
}

// UpdateAll implements state.Records.
func (s *Store) UpdateAll(ctx context.Context, kind state.Kind, edit state.Edit) (deleted int, err error) {
	return s.updateEach(ctx, kind, false, edit)
}

func (s *Store) updateEach(ctx context.Context, kind state.Kind, onlyExpired bool, edit state.Edit) (deleted int, err error) {
	err = s.forEach(ctx, kind, onlyExpired, func(ref state.Ref) error {
		var change state.Change
		_, err := state.UpdateOne(ctx, s, ref, func(snapshot state.Snapshot) (_ state.Change, err error) {
			change = state.Change{}
			if snapshot.Data != nil {
				change, err = edit(snapshot)
			}
			return change, err
		})
		if err == nil && change.Delete {
			deleted++
		}
		return err
	})
	return deleted, err
}

// entry gives equal times one form, since entries are keys of a map.
func entry(ref state.Ref, due time.Time) state.DueJob {
	return state.DueJob{Job: ref.Name, Due: time.UnixMilli(due.UnixMilli())}
}

// Due implements state.DueIndex.
func (s *Store) Due(ctx context.Context) (entries []state.DueJob, sleep time.Duration, err error) {
	sleep = state.Forever
	err = s.locked(ctx, func() {
		for entry := range s.due {
			if wait := time.Until(entry.Due); wait > 0 {
				sleep = min(sleep, wait)
			} else {
				entries = append(entries, entry)
			}
		}
	})
	slices.SortFunc(entries, state.DueJob.Compare)
	return entries, sleep, err
}

// Any implements state.DueIndex.
func (s *Store) Any(ctx context.Context) (found state.DueJob, err error) {
	err = s.locked(ctx, func() {
		for found = range s.due {
			return
		}
	})
	return found, err
}

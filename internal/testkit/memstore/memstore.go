// Package memstore is a state.Store in memory. It blocks only on channels, so it works under testing/synctest.
package memstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"guard/internal/state"
)

// Store is one place, which any number of callers may share.
type Store struct {
	// remote makes the store play a server.
	remote bool

	mutex       sync.Mutex
	unavailable bool
	records     map[state.Ref]*record
	due         map[state.DueJob]bool
	members     map[state.Member]bool
	// leases has every presence that could still be reported lost.
	leases []*presence
}

// record outlives its data, as presences do.
type record struct {
	content
	// revision counts changes, so that an update can tell whether its snapshot is stale.
	revision int
	present  map[string]*presence
}

// content is what a Delete drops.
type content struct {
	data      []byte
	keepUntil time.Time
	logs      map[state.EventLog][]state.Event
	tallies   map[string]int
	outputs   map[string]*output
}

// New plays a store on this machine, though its presences have no descriptors.
func New() *Store {
	return &Store{records: map[state.Ref]*record{}, due: map[state.DueJob]bool{}, members: map[state.Member]bool{}}
}

// NewShared plays a store that spans hosts. Its presences are leases, and it calls every edit twice, as after a lost race.
func NewShared() *Store {
	s := New()
	s.remote = true
	return s
}

// SetUnavailable makes every call fail with state.ErrUnavailable, or work again.
func (s *Store) SetUnavailable(unavailable bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.unavailable = unavailable
}

// locked does work under the mutex, unless the call must fail. Like the file store, a local one notices
// the end of a context only where it has to wait, which here is never.
func (s *Store) locked(ctx context.Context, work func()) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err := context.Cause(ctx); err != nil && s.remote {
		return err
	}
	if s.unavailable {
		return fmt.Errorf("memory: %w", state.ErrUnavailable)
	}
	work()
	return nil
}

func (s *Store) record(ref state.Ref) *record {
	ref.ReadOnly = false
	if s.records[ref] == nil {
		s.records[ref] = &record{present: map[string]*presence{}}
	}
	return s.records[ref]
}

// Traits implements state.Records.
func (s *Store) Traits() state.Traits {
	return state.Traits{Leases: s.remote, Remote: s.remote, ManyHosts: s.remote}
}

// Now implements state.Records.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	return time.Now().Round(0), s.locked(ctx, func() {})
}

// CheckUpdate implements state.Records.
func (s *Store) CheckUpdate(ctx context.Context, _ []state.Ref, _ bool) error {
	return s.locked(ctx, func() {})
}

// OpenOutput implements state.Outputs.
func (s *Store) OpenOutput(state.Output) (*os.File, error) { return nil, errors.ErrUnsupported }

// Listed implements state.Lists.
func (s *Store) Listed(ctx context.Context, list string) (ids []string, err error) {
	err = s.locked(ctx, func() {
		for member := range s.members {
			if member.List == list {
				ids = append(ids, member.Job)
			}
		}
	})
	return ids, err
}

// Read implements state.Records.
func (s *Store) Read(ctx context.Context, ref state.Ref) (snapshot state.Snapshot, err error) {
	err = s.locked(ctx, func() { snapshot = s.snapshot(ref, time.Now()) })
	return snapshot, err
}

func (s *Store) snapshot(ref state.Ref, now time.Time) state.Snapshot {
	r := s.record(ref)
	runs, tallies := map[string]state.Occupant{}, maps.Clone(r.tallies)
	var holders []state.Occupant
	for id, p := range r.present {
		runs[id] = p.run
		if p.run.Guard.PID != 0 {
			holders = append(holders, p.run)
		}
	}
	return state.Snapshot{
		Data: slices.Clone(r.data), Now: now.Round(0), Place: fmt.Sprintf("%s/%s in memory", ref.Kind, ref.Name),
		Present: func(run state.Occupant) bool { return runs[run.ID].ID != "" },
		Holders: func() []state.Occupant { return holders },
		Note:    func(id string) []byte { return runs[id].Note },
		Tallies: func() map[string]int { return tallies },
	}
}

// Update implements state.Records.
func (s *Store) Update(ctx context.Context, refs []state.Ref, edit func([]state.Snapshot) ([]state.Change, error)) ([]state.Presence, error) {
	for rehearsal := s.remote; ; rehearsal = false {
		snapshots, revisions := make([]state.Snapshot, len(refs)), make([]int, len(refs))
		err := s.locked(ctx, func() {
			now := time.Now()
			for i, ref := range refs {
				snapshots[i], revisions[i] = s.snapshot(ref, now), s.record(ref).revision
			}
		})
		if err != nil {
			return nil, err
		}
		changes, err := edit(snapshots)
		if err != nil {
			return nil, err
		} else if rehearsal {
			continue
		}
		var presences []state.Presence
		err = s.locked(ctx, func() { presences = s.commit(refs, revisions, changes) })
		if err != nil || presences != nil {
			return presences, err
		}
	}
}

// commit returns nil if a record has changed since it was read.
func (s *Store) commit(refs []state.Ref, revisions []int, changes []state.Change) []state.Presence {
	for i, ref := range refs {
		if !ref.ReadOnly && s.record(ref).revision != revisions[i] {
			return nil
		}
	}
	presences := make([]state.Presence, len(refs))
	for i, ref := range refs {
		if !ref.ReadOnly {
			presences[i] = s.apply(ref, changes[i])
		}
	}
	return presences
}

func (s *Store) apply(ref state.Ref, change state.Change) state.Presence {
	r := s.record(ref)
	r.revision++
	if change.Delete {
		r.content = content{}
	} else if change.Data != nil {
		if r.data == nil {
			r.content = content{logs: map[state.EventLog][]state.Event{}, tallies: map[string]int{}, outputs: map[string]*output{}}
		}
		r.data, r.keepUntil = slices.Clone(change.Data), time.Now().Add(change.Keep)
	}
	for _, name := range change.DropOutputs {
		delete(r.outputs, name)
	}
	if r.data != nil {
		r.log(change.Events)
	}
	delete(s.due, entry(ref, change.Dequeue))
	if !change.Enqueue.IsZero() {
		s.due[entry(ref, change.Enqueue)] = true
	}
	for _, member := range change.Unlist {
		delete(s.members, member)
	}
	for _, member := range change.List {
		s.members[member] = true
	}
	for _, id := range change.Leave {
		r.leave(id)
	}
	if change.Enter == nil {
		return nil
	}
	return s.enter(r, *change.Enter)
}

// Close ends the goroutines that wait to hear of a lost lease. The records stay.
func (s *Store) Close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for _, p := range s.leases {
		close(p.lost)
	}
	s.leases = nil
}

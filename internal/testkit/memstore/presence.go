package memstore

import (
	"context"
	"os"
	"slices"
	"time"

	"guard/internal/pid"
	"guard/internal/state"
)

type presence struct {
	store  *Store
	record *record
	run    state.Occupant
	gone   chan struct{}
	// lost is nil unless the presence is a lease, and wakeups until it listens.
	lost    chan time.Time
	wakeups chan struct{}
}

func (s *Store) enter(r *record, run state.Occupant) *presence {
	p := &presence{store: s, record: r, run: run, gone: make(chan struct{})}
	r.present[run.ID] = p
	if s.remote {
		p.lost = make(chan time.Time, 1)
		s.leases = append(s.leases, p)
	}
	return p
}

func (r *record) leave(id string) {
	if p := r.present[id]; p != nil {
		close(p.gone)
		delete(r.present, id)
		r.revision++
	}
}

// LoseLeases ends every lease in the records of a kind, and tells each run the time by which its command must be dead.
func (s *Store) LoseLeases(kind state.Kind, killBy time.Time) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for ref, r := range s.records {
		for id, p := range r.present {
			if ref.Kind == kind && slices.Contains(s.leases, p) {
				p.lost <- killBy
				r.leave(id)
			}
		}
	}
}

// Watch implements state.Presences. It takes no notice of an outage.
func (s *Store) Watch(ctx context.Context, ref state.Ref, run state.Occupant) {
	s.mutex.Lock()
	p := s.record(ref).present[run.ID]
	s.mutex.Unlock()
	if p != nil {
		select {
		case <-p.gone:
		case <-ctx.Done():
		}
	}
}

// Wake implements state.Presences.
func (s *Store) Wake(ctx context.Context, ref state.Ref, id string) error {
	return s.locked(ctx, func() {
		if p := s.record(ref).present[id]; p != nil {
			select {
			case p.wakeups <- struct{}{}:
			default:
			}
		}
	})
}

func (p *presence) Descriptor() *os.File { return nil }

func (p *presence) Lost() <-chan time.Time { return p.lost }

func (p *presence) Attach(command pid.Identity, note []byte) {
	p.store.mutex.Lock()
	defer p.store.mutex.Unlock()
	if !p.store.remote {
		p.run.Command, p.run.Note = command, note
	}
}

func (p *presence) Wakeups(ctx context.Context) (<-chan struct{}, error) {
	wakeups := make(chan struct{}, 1)
	return wakeups, p.store.locked(ctx, func() { p.wakeups = wakeups })
}

func (p *presence) Close() {
	p.store.mutex.Lock()
	defer p.store.mutex.Unlock()
	if p.record.present[p.run.ID] == p {
		p.record.leave(p.run.ID)
	}
}

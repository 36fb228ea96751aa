package redisstore

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"guard/internal/state"
	"guard/internal/testkit/redistest"
)

var (
	pair = []state.Ref{k, {Kind: state.Keys, Name: "other"}}

	errTerminated = errors.New("terminated")
)

// enterAll increments every record, and enters the run in each.
func enterAll(run state.Occupant) func([]state.Snapshot) ([]state.Change, error) {
	return func(snapshots []state.Snapshot) ([]state.Change, error) {
		changes := make([]state.Change, len(snapshots))
		for i, snapshot := range snapshots {
			changes[i], _ = increment(snapshot)
			changes[i].Enter = &run
		}
		return changes, nil
	}
}

func TestSeveralRecordsCostWhatOneDoesAndApplyOnce(t *testing.T) {
	t.Parallel()
	_, proxy := newProxied(t)
	s := open(t, proxy.URL(), longLease)
	_, err := s.Update(t.Context(), pair, enterAll(state.Occupant{ID: "first"}))
	if err != nil || proxy.RoundTrips() != 3 {
		t.Errorf("the update took %d round trips (%v), want a login, a read and a commit", proxy.RoundTrips(), err)
	}
	lost := proxy.DropReply(aCommit)
	run := state.Occupant{ID: "second"}
	presences, err := s.Update(t.Context(), pair, enterAll(run))
	must(t, err)
	receive(t, "the loss", lost)
	for i, ref := range pair {
		wantHeld(t, presences[i])
		if snapshot, err := s.Read(t.Context(), ref); err != nil || countIn(snapshot) != 2 || !snapshot.Present(run) {
			t.Errorf("%s holds %s (%v), or the run is absent", ref.Name, snapshot.Data, err)
		}
	}
}

func TestRecordsInDifferentSlotsAreAMistake(t *testing.T) {
	slow(t)
	t.Parallel()
	cluster := redistest.NewCluster(t, steady)
	for _, node := range cluster.Nodes {
		s := open(t, node.URL(), longLease)
		_, err := s.Update(t.Context(), pair, enterAll(state.Occupant{ID: "x"}))
		wantMistake(t, err, "without Cluster for these keys, or nest one guard call in another")
		wantCount(t, s, 0)
	}
}

func TestUpdateAllCountsOnlyTheDeletionsThatWereApplied(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		meanwhile state.Edit
		want      int
	}{"changed": {increment, 1}, "deleted": {always(state.Change{Delete: true}), 0}} {
		t.Run(name, func(t *testing.T) {
			server := newServer(t)
			other, edits := open(t, server.URL(), longLease), 0
			update(t, other, increment)
			deleted, err := open(t, server.URL(), longLease).UpdateAll(t.Context(), state.Keys, func(state.Snapshot) (state.Change, error) {
				edits++
				if edits == 1 {
					update(t, other, test.meanwhile)
				}
				return state.Change{Delete: true}, nil
			})
			if err != nil || deleted != test.want {
				t.Errorf("UpdateAll = %d, %v, want %d", deleted, err, test.want)
			}
		})
	}
}

func TestNoteIsKeptApartFromWhatMarksAHolder(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	s := open(t, server.URL(), longLease)
	presence := update(t, s, always(state.Change{Enter: &state.Occupant{ID: "w", Note: []byte(`{"until":1}`)}}))
	if lease, err := server.Strings("HMGET", kKey, "lease:w"); err != nil || len(strings.Fields(lease[0])) != 1 {
		t.Errorf("a waiter's lease is %q (%v), want only its end", lease, err)
	}
	presence.Close()
	if do(t, server, "HEXISTS", kKey, "lease-notes") != 0 {
		t.Error("the note outlasted its lease")
	}
}

func TestEveryCallEndsWithItsContext(t *testing.T) {
	t.Parallel()
	for name, call := range map[string]func(context.Context, *Store, state.Presence) error{
		"Read": func(ctx context.Context, s *Store, _ state.Presence) error { return second(s.Read(ctx, k)) },
		"Update": func(ctx context.Context, s *Store, _ state.Presence) error {
			return second(state.UpdateOne(ctx, s, k, increment))
		},
		"UpdateAll": func(ctx context.Context, s *Store, _ state.Presence) error {
			return second(s.UpdateAll(ctx, state.Keys, increment))
		},
		"Events": func(ctx context.Context, s *Store, _ state.Presence) error {
			return second(s.Events(ctx, k, state.RunLog))
		},
		"Any": func(ctx context.Context, s *Store, _ state.Presence) error { return second(s.Any(ctx)) },
		"AppendOutput": func(ctx context.Context, s *Store, _ state.Presence) error {
			return s.AppendOutput(ctx, jobLog, state.Chunk{})
		},
		"Wake":    func(ctx context.Context, s *Store, _ state.Presence) error { return s.Wake(ctx, k, "x") },
		"Wakeups": func(ctx context.Context, _ *Store, p state.Presence) error { return second(p.Wakeups(ctx)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, proxy := newProxied(t)
			s := open(t, proxy.URL(), longLease)
			// With a presence, the store would otherwise retry for the whole of its lease.
			_, presence := enter(t, s)
			held, _ := proxy.HoldRequest("")
			ctx, cancel := context.WithCancelCause(t.Context())
			returned := make(chan error, 1)
			go func() { returned <- call(ctx, s, presence) }()
			receive(t, "the request", held)
			proxy.Blackhole()
			cancel(errTerminated)
			err := receive(t, "the call", returned)
			if wantMistake(t, err, proxy.Address()); !errors.Is(err, errTerminated) {
				t.Errorf("got %v, want the context's cause", err)
			}
		})
	}
}

func second[T any](_ T, err error) error { return err }

func TestCommitThatWasSentIsHeardAfterACancel(t *testing.T) {
	t.Parallel()
	_, proxy := newProxied(t)
	s := open(t, proxy.URL(), longLease)
	ctx, cancel := context.WithCancelCause(t.Context())
	lost := proxy.DropReply(aCommit)
	go func() {
		<-lost
		cancel(errTerminated)
	}()
	presences, err := s.Update(ctx, pair, enterAll(state.Occupant{ID: "x"}))
	must(t, err)
	wantHeld(t, presences[0])
}

func TestCommitIsNotSentAfterACancel(t *testing.T) {
	t.Parallel()
	s := open(t, newServer(t).URL(), longLease)
	ctx, cancel := context.WithCancelCause(t.Context())
	_, err := state.UpdateOne(ctx, s, k, func(snapshot state.Snapshot) (state.Change, error) {
		cancel(errTerminated)
		return increment(snapshot)
	})
	if !errors.Is(err, errTerminated) {
		t.Errorf("got %v, want the context's cause", err)
	}
	wantCount(t, s, 0)
}

func TestReadOnlyRecordAddsNoRoundTripAndMayBeOnAnotherNode(t *testing.T) {
	slow(t)
	t.Parallel()
	_, proxy := newProxied(t)
	for _, url := range []string{proxy.URL(), redistest.NewCluster(t, steady).URL()} {
		s := open(t, url, longLease)
		for i := range 8 {
			pause := state.Ref{Kind: state.Pauses, Name: strconv.Itoa(i), ReadOnly: true}
			before := proxy.RoundTrips()
			_, err := s.Update(t.Context(), []state.Ref{pause, k}, enterAll(state.Occupant{ID: "x"}))
			if trips := proxy.RoundTrips() - before; err != nil || i > 0 && trips > 2 {
				t.Fatalf("the update took %d round trips (%v)", trips, err)
			}
		}
		wantCount(t, s, 8)
	}
}

func TestUrgentChangeSucceedsOnAFullServer(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	s := open(t, server.URL(), longLease)
	update(t, s, increment)
	do(t, server, "CONFIG", "SET", "maxmemory", "1")
	update(t, s, always(state.Change{Data: []byte(`{"n":7}`), Keep: time.Hour, Urgent: true}))
	wantCount(t, s, 7)
}

func TestListingWithEventsIsBatched(t *testing.T) {
	t.Parallel()
	server, proxy := newProxied(t)
	const records = 30
	direct := open(t, server.URL(), longLease)
	for i := range records {
		change := state.Change{Data: []byte("{}"), Keep: time.Hour, Events: refusal.Events}
		if i == 0 {
			change.Events = slices.Repeat([]state.Event{{Log: state.RunLog, Data: []byte("{}")}}, batchEvents+1)
		}
		_, err := state.UpdateOne(t.Context(), direct, state.Ref{Kind: state.Keys, Name: strconv.Itoa(i)}, always(change))
		must(t, err)
	}
	total := 0
	must(t, open(t, proxy.URL(), longLease).EachWithEvents(t.Context(), state.Keys, time.Time{}, func(_ state.Snapshot, events []state.Event) error {
		total += len(events)
		return nil
	}))
	if total != records+batchEvents || proxy.RoundTrips() > records*2/3 {
		t.Errorf("got %d events in %d round trips", total, proxy.RoundTrips())
	}
}

package redisstore

import (
	"sync"
	"testing"
	"time"

	"guard/internal/state"
	"guard/internal/testkit/redistest"
)

var refusal = state.Change{Events: []state.Event{{Log: state.RefusalLog, Row: "busy", Data: []byte("{}")}}}

func wantRefusals(t *testing.T, s *Store, want int) {
	t.Helper()
	events, err := s.Events(t.Context(), k, state.RefusalLog)
	if err != nil || len(events) != 1 || events[0].Count != want {
		t.Fatalf("the refusals are %+v (%v), want one row of %d", events, err, want)
	}
}

func TestRoundTrips(t *testing.T) {
	t.Parallel()
	server := redistest.NewServer(t, redistest.Options{Password: secret})
	proxy := redistest.NewProxy(t, server)
	s := open(t, proxy.URL()+"/1", longLease)
	run, presence := enter(t, s)
	leave(t, s, run)
	presence.Close()
	must(t, s.Sweep(t.Context(), state.Keys, increment))
	if got := proxy.RoundTrips(); got != 5 {
		t.Errorf("a run took %d round trips, want a login and two of each read and commit", got)
	}
	update(t, s, always(state.Change{}))
	s.Close()
	if got := proxy.RoundTrips(); got != 6 {
		t.Errorf("an update that changes nothing took %d round trips, want only its read", got-5)
	}
}

func TestLostReplyAppliesOnce(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*redistest.Proxy, string) <-chan struct{}{
		"hang-up": (*redistest.Proxy).DropReply,
		"silence": (*redistest.Proxy).SwallowReply,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, proxy := newProxied(t)
			s := open(t, proxy.URL(), longLease)

			lost := lose(proxy, aCommit)
			run, presence := enter(t, s)
			receive(t, "the loss", lost)
			wantHeld(t, presence)
			wantCount(t, s, 1)

			lost = lose(proxy, aCommit)
			update(t, s, always(refusal))
			receive(t, "the loss", lost)
			wantRefusals(t, s, 1)

			lost = lose(proxy, aCommit)
			leave(t, s, run)
			receive(t, "the loss", lost)
			wantHeld(t, presence)
		})
	}
}

// inDoubt starts an update whose reply is lost, and keeps the second copy back until finish.
func inDoubt(t *testing.T, proxy *redistest.Proxy, s *Store, edit state.Edit) (finish func() error) {
	t.Helper()
	proxy.DropReply(aCommit)
	held, deliver := proxy.HoldRequest(aCommit)
	updated := make(chan error)
	go func() {
		_, err := state.UpdateOne(t.Context(), s, k, edit)
		updated <- err
	}()
	receive(t, "the second copy", held)
	return func() error {
		deliver()
		return receive(t, "the update", updated)
	}
}

func TestLostReplyIsRecognisedAfterOtherChanges(t *testing.T) {
	t.Parallel()
	server, proxy := newProxied(t)
	other := open(t, server.URL(), longLease)

	finish := inDoubt(t, proxy, open(t, proxy.URL(), longLease), increment)
	update(t, other, always(state.Change{Delete: true}))
	must(t, finish())
	wantCount(t, other, 0)

	finish = inDoubt(t, proxy, open(t, proxy.URL(), longLease), increment)
	for range 20 {
		update(t, other, increment)
	}
	must(t, finish())
	wantCount(t, other, 21)
}

func TestAdmissionIsNotConfirmedAfterItsLease(t *testing.T) {
	t.Parallel()
	server, proxy := newProxied(t)
	run := state.Occupant{ID: state.NewRunID()}
	finish := inDoubt(t, proxy, open(t, proxy.URL(), longLease), always(state.Change{Enter: &run}))
	do(t, server, "HSET", kKey, "lease:"+run.ID, "1 ")
	wantOutage(t, finish(), "ran out")
}

func TestSharedStoreCountsExactlyThroughCuts(t *testing.T) {
	slow(t)
	t.Parallel()
	const callers, rounds = 60, 10
	server, proxy := newProxied(t)
	s := open(t, proxy.URL(), longLease)
	run, _ := enter(t, s)
	watch(t, s, run)
	var race sync.WaitGroup
	for caller := range callers {
		race.Go(func() {
			for round := range rounds {
				if (caller+round)%20 == 0 {
					proxy.DropReply(aCommit)
				}
				_, countErr := state.UpdateOne(t.Context(), s, k, increment)
				if _, err := state.UpdateOne(t.Context(), s, k, always(refusal)); err != nil || countErr != nil {
					t.Error(countErr, err)
				}
			}
		})
	}
	race.Wait()
	direct := open(t, server.URL(), longLease)
	wantCount(t, direct, 1+callers*rounds)
	wantRefusals(t, direct, callers*rounds)
}

func TestDelayedCommitIsNotAppliedAfterGivingUp(t *testing.T) {
	slow(t)
	t.Parallel()
	server, proxy := newProxied(t)
	held, deliver := proxy.HoldRequest(aCommit)
	go func() {
		<-held
		proxy.Blackhole()
	}()
	_, err := state.UpdateOne(t.Context(), open(t, proxy.URL(), longLease), k, increment)
	wantOutage(t, err, "no answer")
	deliver()
	wantCount(t, open(t, server.URL(), longLease), 0)
}

func TestEditSeesARecordThatCameAndWent(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	other, edits := open(t, server.URL(), longLease), 0
	update(t, open(t, server.URL(), longLease), func(snapshot state.Snapshot) (state.Change, error) {
		if edits++; edits == 1 {
			update(t, other, increment)
			update(t, other, always(state.Change{Delete: true}))
		}
		return increment(snapshot)
	})
	if edits != 2 {
		t.Errorf("the edit ran %d times, want a second after the conflict", edits)
	}
}

func TestRefusalsConflictWithNothing(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	s, other, edits := open(t, server.URL(), longLease), open(t, server.URL(), longLease), 0
	update(t, s, increment)
	update(t, s, func(snapshot state.Snapshot) (state.Change, error) {
		edits++
		update(t, other, always(refusal))
		return increment(snapshot)
	})
	update(t, s, func(state.Snapshot) (state.Change, error) {
		edits++
		update(t, other, increment)
		return refusal, nil
	})
	if edits != 2 {
		t.Errorf("two updates took %d edits", edits)
	}
	wantRefusals(t, s, 2)
}

func TestServersClockDecides(t *testing.T) {
	t.Parallel()
	_, proxy := newProxied(t)
	proxy.ShiftClock(time.Hour)
	s := open(t, proxy.URL(), shortLease)
	run, presence := enter(t, s)
	awaitRenewal(t, presence, 0)
	snapshot := read(t, s)
	if ahead := time.Until(snapshot.Now).Round(time.Minute); ahead != time.Hour || !snapshot.Present(run) {
		t.Errorf("the snapshot is %v ahead, with present = %v", ahead, snapshot.Present(run))
	}
}

func TestNothingIsImmortalUnlessAsked(t *testing.T) {
	slow(t)
	t.Parallel()
	server := newServer(t)
	s := open(t, server.URL(), shortLease)
	wantTTL := func(least, most time.Duration) {
		t.Helper()
		if ttl := time.Duration(do(t, server, "PTTL", kKey)) * time.Millisecond; ttl < least || ttl > most {
			t.Fatalf("the TTL is %v, want %v to %v", ttl, least, most)
		}
	}
	const absent, none, century = -2 * time.Millisecond, -time.Millisecond, 100 * 365 * 24 * time.Hour

	update(t, s, always(refusal))
	wantTTL(absent, absent)
	update(t, s, always(state.Change{Data: []byte("{}"), Keep: state.Forever}))
	update(t, s, always(refusal))
	wantTTL(none, none)
	update(t, s, always(state.Change{Data: []byte("{}"), Keep: century}))
	wantTTL(century-time.Minute, century)
	_, presence := enter(t, s)
	awaitRenewal(t, presence, shortLease)
	wantTTL(time.Hour, time.Hour+shortLease)
	presence.Close()
	wantTTL(time.Hour-time.Minute, time.Hour)
	update(t, s, always(state.Change{Delete: true}))
	await(t, "the receipts expire", func() bool { return do(t, server, "DBSIZE") == 0 })
}

func TestReceiptsDoNotPileUp(t *testing.T) {
	slow(t)
	t.Parallel()
	server := newServer(t)
	s := open(t, server.URL(), longLease)
	for range 150 {
		update(t, s, increment)
	}
	await(t, "old receipts are dropped", func() bool {
		time.Sleep(time.Second)
		update(t, s, increment)
		return do(t, server, "HLEN", kKey) < 20
	})
}

func TestDamagedDataIsKeptAside(t *testing.T) {
	t.Parallel()
	server := newServer(t)
	s := open(t, server.URL(), longLease)
	update(t, s, increment)
	do(t, server, "HSET", kKey, "data", "")
	if data := read(t, s).Data; data == nil || len(data) > 0 {
		t.Errorf("data that was cut to nothing reads as %#v", data)
	}
	do(t, server, "HSET", kKey, "data", "{oops")
	update(t, s, always(state.Change{Data: []byte("{}"), Keep: time.Hour, SetAside: true}))
	if kept, err := server.Strings("HMGET", kKey, "damaged"); err != nil || kept[0] != "{oops" {
		t.Errorf("the field damaged holds %q (%v)", kept, err)
	}
	update(t, s, always(state.Change{Delete: true, SetAside: true}))
	if kept, err := server.Strings("HMGET", kKey, "damaged"); err != nil || kept[0] != "{}" || do(t, server, "TTL", kKey) < 86400 {
		t.Errorf("after a deletion, the field damaged holds %q (%v), or not for long", kept, err)
	}
	wantCount(t, s, 0)
}

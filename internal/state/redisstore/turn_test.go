package redisstore

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"guard/internal/state"
	"guard/internal/testkit/redistest"
)

// crowded is the record k, at which the test itself has the turn.
type crowded struct {
	*testing.T
	server *redistest.Server
	store  *Store
	own    wireTurn
}

func newCrowded(t *testing.T) crowded {
	t.Helper()
	c := crowded{T: t, server: newServer(t), own: wireTurn{Ticket: "a.b.c", Channels: "guard:turn:", Length: longLease.Milliseconds(), Share: true}}
	c.store = open(t, c.server.URL(), longLease)
	update(t, c.store, increment)
	c.lapseAt(time.Now().Add(longLease))
	return c
}

func (c crowded) lapseAt(at time.Time) {
	do(c.T, c.server, "HSET", kKey, "turn", c.own.Ticket+" "+decimal(at.UnixMilli()))
}

func (c crowded) passTurn() {
	(&turn{wireTurn: c.own, store: c.store, keys: []string{kKey}, joined: true}).leave()
}

func (c crowded) waiting() (tickets []string) {
	if fields, err := c.server.Strings("HMGET", kKey, "turns"); err == nil {
		_ = json.Unmarshal([]byte(fields[0]), &tickets)
	}
	return tickets
}

// queue starts an update, and returns once it waits for its turn and would hear of it.
func (c crowded) queue(s *Store, update func() error) <-chan error {
	c.Helper()
	before, done := len(c.waiting()), make(chan error, 1)
	go func() { done <- update() }()
	await(c.T, "the caller waits", func() bool { return len(c.waiting()) > before && s.turns.subscribed.Load() })
	return done
}

func (c crowded) queueEdit(ctx context.Context, edit state.Edit) <-chan error {
	c.Helper()
	s := open(c.T, c.server.URL(), longLease)
	return c.queue(s, func() error { return second(state.UpdateOne(ctx, s, k, edit)) })
}

func (c crowded) wantNoTurns() {
	c.Helper()
	if do(c.T, c.server, "HDEL", kKey, "turn", "turns", "turn-handovers", "turn-offered") != 0 {
		c.Error("a ticket was left behind")
	}
}

func TestTurnsAreFirstComeFirstServed(t *testing.T) {
	t.Parallel()
	c := newCrowded(t)
	saw := make([]int, 5)
	var updates []<-chan error
	for i := range saw {
		updates = append(updates, c.queueEdit(t.Context(), func(snapshot state.Snapshot) (state.Change, error) {
			saw[i] = countIn(snapshot)
			return increment(snapshot)
		}))
	}
	c.passTurn()
	for _, done := range updates {
		must(t, receive(t, "an update", done))
	}
	if !slices.Equal(saw, []int{1, 2, 3, 4, 5}) {
		t.Errorf("the callers built on %v", saw)
	}
	c.wantNoTurns()
}

func TestRunThatLeavesGoesFirst(t *testing.T) {
	t.Parallel()
	c := newCrowded(t)
	c.passTurn()
	run, _ := enter(t, c.store)
	c.lapseAt(time.Now().Add(longLease))
	var sawRun bool
	newcomer := c.queueEdit(t.Context(), func(snapshot state.Snapshot) (state.Change, error) {
		sawRun = snapshot.Present(run)
		return increment(snapshot)
	})
	leaver := c.queue(c.store, func() error {
		return second(state.UpdateOne(t.Context(), c.store, k, always(state.Change{Leave: []string{run.ID}})))
	})
	c.passTurn()
	must(t, errors.Join(receive(t, "the newcomer", newcomer), receive(t, "the leaver", leaver)))
	if sawRun {
		t.Error("the newcomer went first")
	}
}

func TestCallerThatDoesNotCommitGivesUpItsTicket(t *testing.T) {
	t.Parallel()
	c := newCrowded(t)
	ctx, cancel := context.WithCancelCause(t.Context())
	cancelled := c.queueEdit(ctx, increment)
	cancel(errTerminated)
	if err := receive(t, "the cancelled update", cancelled); !errors.Is(err, errTerminated) || len(c.waiting()) > 0 {
		t.Fatalf("got %v, with %q waiting", err, c.waiting())
	}

	for _, change := range []state.Change{{}, refusal} {
		c.lapseAt(time.Now().Add(longLease))
		edits := 0
		done := c.queueEdit(t.Context(), func(snapshot state.Snapshot) (state.Change, error) {
			edits++
			if edits == 1 {
				return increment(snapshot)
			}
			return change, nil
		})
		c.passTurn()
		must(t, receive(t, "the update", done))
		c.wantNoTurns()
	}
	wantCount(t, c.store, 1)
}

func TestDeadCallersCostOneLapseTogether(t *testing.T) {
	slow(t)
	t.Parallel()
	c := newCrowded(t)
	var dead []string
	for i := range 1000 {
		dead = append(dead, "0"+strconv.Itoa(i)+".gone.x")
	}
	encoded, err := json.Marshal(dead)
	must(t, err)
	do(t, c.server, "HSET", kKey, "turns", string(encoded))
	first, next := c.queueEdit(t.Context(), increment), c.queueEdit(t.Context(), increment)
	c.lapseAt(time.Now())
	must(t, errors.Join(receive(t, "an update", first), receive(t, "an update", next)))
	wantCount(t, c.store, 3)
	c.wantNoTurns()
}

func TestCommitWithNoTicketIsNeitherHeldUpNorOverwritten(t *testing.T) {
	t.Parallel()
	c := newCrowded(t)
	edits := 0
	done := c.queueEdit(t.Context(), func(snapshot state.Snapshot) (state.Change, error) {
		edits++
		if edits == 2 {
			// UpdateAll takes no turn.
			if _, err := c.store.UpdateAll(t.Context(), state.Keys, increment); err != nil {
				t.Error(err)
			}
		}
		return increment(snapshot)
	})
	c.passTurn()
	must(t, receive(t, "the update", done))
	wantCount(t, c.store, 3)
}

func TestCopyOfAQueuedCommitIsNotAppliedLater(t *testing.T) {
	t.Parallel()
	c := newCrowded(t)
	base, err := c.store.read(t.Context(), []state.Ref{k})
	must(t, err)
	sent := c.store.newCommit([]state.Ref{k}, base, []state.Change{{Data: []byte(`{"n":9}`), Keep: time.Hour}})
	sent.wire.Turn = &c.store.newTurn(sent, base[0].Now).wireTurn
	sent.window = longLease
	if must(t, c.store.send(t.Context(), sent)); sent.status != statusQueued {
		t.Fatalf("the commit is %s", sent.status)
	}
	c.passTurn()
	must(t, c.store.send(t.Context(), sent))
	wantCount(t, c.store, 1)
}

func TestOnlyAKeysSnapshotGoesByChannelAndOnlyWithTheTicket(t *testing.T) {
	t.Parallel()
	s := open(t, "redis://unused.invalid", longLease)
	if s.newTurn(&commit{keys: []string{jobKey}}, time.Now()).Share {
		t.Error("a job, with its variables, would be published")
	}
	own := s.newTurn(&commit{keys: []string{kKey}}, time.Now())
	message := `{"keys":["k"],"fields":["` + own.Ticket + `","1","revision","1","{}","","0"]}`
	if !own.Share || len(own.versionsIn(message)) != 1 {
		t.Error("a key's snapshot is not passed on")
	}
	if own.versionsIn(strings.Replace(message, own.Ticket, own.name+"."+s.turns.id+".guess", 1)) != nil {
		t.Error("a snapshot without the ticket's secret was believed")
	}
}

func TestCallerWaitsForItsTurnOnAFurtherRecord(t *testing.T) {
	t.Parallel()
	c := newCrowded(t)
	s, own := open(t, c.server.URL(), longLease), state.Ref{Kind: state.Keys, Name: "own"}
	done := c.queue(s, func() error {
		return second(s.Update(t.Context(), []state.Ref{own, k}, enterAll(state.Occupant{ID: "x"})))
	})
	wantCount(t, c.store, 1)
	// It keeps no turn at its own record while it waits, and notices what changes there.
	must(t, second(state.UpdateOne(t.Context(), c.store, own, increment)))
	c.passTurn()
	must(t, receive(t, "the update", done))
	wantCount(t, c.store, 2)
	if snapshot, err := s.Read(t.Context(), own); err != nil || countIn(snapshot) != 2 {
		t.Errorf("its own record holds %s (%v)", snapshot.Data, err)
	}
	c.wantNoTurns()
}

func TestEarliestCallerTakesTheTurnAtItsOtherRecord(t *testing.T) {
	t.Parallel()
	c := newCrowded(t)
	const otherKey, later = "guard:keys:{other}", "z.y.x"
	must(t, second(state.UpdateOne(t.Context(), c.store, pair[1], increment)))
	do(t, c.server, "HSET", otherKey, "turn", later+" "+decimal(time.Now().Add(longLease).UnixMilli()))
	s := open(t, c.server.URL(), longLease)
	done := c.queue(s, func() error { return second(s.Update(t.Context(), pair, enterAll(state.Occupant{ID: "x"}))) })
	c.passTurn()
	must(t, receive(t, "the update", done))
	if turn, err := c.server.Strings("HMGET", otherKey, "turn"); err != nil || !strings.HasPrefix(turn[0], later) {
		t.Errorf("the turn is %q (%v), want it back with the later caller", turn, err)
	}
}

func TestUpdateThatChangesNothingDecidesOnNoOldVersion(t *testing.T) {
	t.Parallel()
	c := newCrowded(t)
	s, saw := open(t, c.server.URL(), longLease), -1
	done := c.queue(s, func() error {
		return second(s.Update(t.Context(), pair, func(snapshots []state.Snapshot) ([]state.Change, error) {
			if saw < 0 {
				saw = 0
				return enterAll(state.Occupant{ID: "x"})(snapshots)
			}
			saw = countIn(snapshots[1])
			return make([]state.Change, len(snapshots)), nil
		}))
	})
	must(t, second(state.UpdateOne(t.Context(), c.store, pair[1], increment)))
	c.passTurn()
	if must(t, receive(t, "the update", done)); saw != 1 {
		t.Errorf("the last decision saw the count %d", saw)
	}
	c.wantNoTurns()
}

package redisstore

import (
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"guard/internal/state"
)

// incrementForAll counts once for itself, and once for each handover.
func incrementForAll(snapshot state.Snapshot) (state.Change, error) {
	change := state.Change{Data: fmt.Appendf(nil, `{"n":%d}`, countIn(snapshot)+1+len(snapshot.Handovers)), Keep: time.Hour}
	for _, handover := range snapshot.Handovers {
		change.TakeOver = append(change.TakeOver, handover.ID)
	}
	return change, nil
}

func incrementOrHandOver(snapshot state.Snapshot) (state.Change, error) {
	change, err := incrementForAll(snapshot)
	change.Handover = []byte(`{"add":1}`)
	return change, err
}

func TestOneTurnMakesAllTheChangesHandedOver(t *testing.T) {
	t.Parallel()
	c := newCrowded(t)
	var shown []state.Handover
	updates := []<-chan error{c.queueEdit(t.Context(), func(snapshot state.Snapshot) (state.Change, error) {
		shown = snapshot.Handovers
		return incrementForAll(snapshot)
	})}
	for range 3 {
		updates = append(updates, c.queueEdit(t.Context(), incrementOrHandOver))
	}
	c.passTurn()
	for _, done := range updates {
		must(t, receive(t, "an update", done))
	}
	if len(shown) != 3 || string(shown[0].Data) != `{"add":1}` {
		t.Errorf("the first caller was shown %q", shown)
	}
	wantCount(t, c.store, 5)
	c.wantNoTurns()
}

func TestCallerWhoseHandoverIsPassedByGoesNext(t *testing.T) {
	t.Parallel()
	c := newCrowded(t)
	var saw int
	first, next := c.queueEdit(t.Context(), increment), c.queueEdit(t.Context(), increment)
	handing := c.queueEdit(t.Context(), func(snapshot state.Snapshot) (state.Change, error) {
		saw = countIn(snapshot)
		return incrementOrHandOver(snapshot)
	})
	c.passTurn()
	must(t, errors.Join(receive(t, "an update", first), receive(t, "an update", next), receive(t, "an update", handing)))
	if saw != 2 {
		t.Errorf("the caller that handed over built on %d", saw)
	}
	wantCount(t, c.store, 4)
	c.wantNoTurns()
}

// handOver queues a commit as Update would, and leaves the rest to the test: its caller hears nothing.
func (c crowded) handOver(own *wireTurn) *commit {
	c.Helper()
	base, err := c.store.read(c.Context(), []state.Ref{k})
	must(c.T, err)
	change, _ := incrementOrHandOver(base[0].Snapshot)
	sent := c.store.newCommit([]state.Ref{k}, base, []state.Change{change})
	if sent.wire.Turn = own; own == nil {
		sent.wire.Turn = &c.store.newTurn(sent, base[0].Now).wireTurn
	}
	sent.wire.Deadline = base[0].Now.Add(longLease).UnixMilli()
	sent.wire.ReceiptEnd = sent.wire.Deadline
	must(c.T, c.store.send(c.Context(), sent))
	return sent
}

func TestCallerThatMissesTheNewsDoesNotMakeItsChangeAgain(t *testing.T) {
	t.Parallel()
	c := newCrowded(t)
	taker := c.queueEdit(t.Context(), incrementForAll)
	queued := c.handOver(nil)
	c.passTurn()
	must(t, receive(t, "the taker", taker))
	if again := c.handOver(queued.wire.Turn); queued.status != statusQueued || again.status != statusApplied {
		t.Errorf("the commits were %s and %s", queued.status, again.status)
	}
	wantCount(t, c.store, 3)
	c.wantNoTurns()
}

func TestHandoverIsNotTakenOnceItsCallerHasMadeIt(t *testing.T) {
	t.Parallel()
	c := newCrowded(t)
	shown, resume := make(chan struct{}), make(chan struct{})
	taker := c.queueEdit(t.Context(), func(snapshot state.Snapshot) (state.Change, error) {
		if len(snapshot.Handovers) > 0 {
			close(shown)
			<-resume
		}
		return incrementForAll(snapshot)
	})
	handing := c.queueEdit(t.Context(), incrementOrHandOver)
	c.passTurn()
	receive(t, "the handover is shown", shown)
	// The taker's turn lapses while it decides.
	c.lapseAt(time.Now())
	must(t, receive(t, "the caller that handed over", handing))
	close(resume)
	must(t, receive(t, "the taker", taker))
	wantCount(t, c.store, 3)
}

func TestOnlyTheReceiptProvesATakeover(t *testing.T) {
	t.Parallel()
	c := newCrowded(t)
	s := open(t, c.server.URL(), longLease)
	handing := c.queue(s, func() error { return second(state.UpdateOne(t.Context(), s, k, incrementOrHandOver)) })
	for name, own := range s.turns.byName.Range {
		do(t, c.server, "PUBLISH", "guard:turn:"+s.turns.id, fmt.Sprint(name, " ", takenMessage))
		await(t, "the message is read", func() bool { return len(own.(*turn).messages) == 0 })
	}
	c.passTurn()
	must(t, receive(t, "the update", handing))
	wantCount(t, c.store, 2)
}

func TestReceiptsOfHandoversAreBounded(t *testing.T) {
	t.Parallel()
	s := newCrowded(t)
	s.passTurn()
	var change state.Change
	for i := range state.LogLength + 1 {
		change.TakeOver = append(change.TakeOver, strconv.Itoa(i))
	}
	update(t, s.store, always(change))
	if do(t, s.server, "HEXISTS", kKey, "receipt-taken:0") != 0 || do(t, s.server, "HEXISTS", kKey, "receipt-taken:1") != 1 {
		t.Error("the oldest receipt should have gone, and only that")
	}
}

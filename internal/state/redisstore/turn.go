package redisstore

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"guard/internal/state"
)

// Callers whose commits conflict take turns, as retrying would cost the square of their number.
//
// A commit bears a ticket. If it conflicts, or it is another's turn, the server puts the ticket in the
// record's queue, and the caller listens on a channel of its own. The script that applies a commit
// passes the turn on, and sends the next caller a snapshot, so that each turn takes one round trip.
//
// A commit of several records needs the turn at each. Its caller waits at one of them at a time, and keeps no turn
// meanwhile. When its turn has come there, it takes the others from any caller with a later ticket, so the earliest always gets in.
//
// A change that needs no decision, such as the end of a run, should not cost the crowd a turn. Its caller
// leaves a handover with its ticket, and the server sends that along with each turn. The commit that takes it
// over leaves a receipt under the ticket's name. The caller finds that when it is told or next asks, and so does
// any further commit of its own, which is then not applied. Until then the caller keeps its lease.
//
// Turns only save work: every commit is still checked against its revision. So it does no harm that
// UpdateAll takes no turns, that a message is lost, or that a turn lapses because its caller has died.

const (
	// turnLength is how long a caller that has died or stopped holds up the others.
	turnLength = commitWindow
	// deafInterval is how often a caller that may not subscribe asks whose turn it is.
	deafInterval = 50 * time.Millisecond
	// leaveWithin keeps the end of a cancelled update, replyGrace included, within a second.
	leaveWithin = 400 * time.Millisecond
)

// takenMessage is what turns.lua tells a caller whose change was taken over. Only the receipt proves it.
const takenMessage = "taken"

var errTakenOver = errors.New("another caller has made the change")

// wireTurn is what turns.lua takes.
type wireTurn struct {
	Ticket   string `json:"ticket"`
	Channels string `json:"channels"`
	Length   int64  `json:"length"`
	// Share lets the snapshot go by the channel, which users with no access to the keys may be able to hear.
	Share    bool   `json:"share"`
	Handover string `json:"handover,omitempty"`
}

// turnListener is a store's one subscription for all its turns. It starts when a commit is first queued.
type turnListener struct {
	id         string
	start      sync.Once
	subscribed atomic.Bool
	// byName holds each *turn in use.
	byName sync.Map
}

// turn is one update's place among the callers of a record.
type turn struct {
	wireTurn
	store *Store
	keys  []string
	name  string
	// joined is set while the server has the ticket.
	joined   bool
	messages chan string
	// missed says that a message may have come before the subscription did.
	missed chan struct{}
}

// newTurn makes a ticket that sorts by the time of the update's first read. A run that leaves goes
// ahead of the rest, as they may be waiting for its slot, unless it hands its change over to them.
func (s *Store) newTurn(c *commit, since time.Time) *turn {
	var handover string
	if len(c.changes) == 1 {
		handover = string(c.changes[0].Handover)
	}
	rank := "1"
	if len(s.leftBy(c)) > 0 && handover == "" {
		rank = "0"
	}
	name := rank + decimal(since.UnixMicro()) + state.NewRunID()
	t := &turn{store: s, keys: c.keys, name: name, messages: make(chan string, 1), missed: make(chan struct{}, 1)}
	t.wireTurn = wireTurn{
		Ticket:   name + "." + s.turns.id + "." + state.NewRunID(),
		Channels: s.layout.turnChannels(),
		Length:   milliseconds(turnLength),
		Share:    strings.HasPrefix(c.keys[0], s.layout.family(state.Keys)),
		Handover: handover,
	}
	s.turns.byName.Store(name, t)
	return t
}

func (s *Store) listenForTurns(key string) {
	ctx, stop := context.WithCancel(s.open)
	defer stop()
	heard := func(message string) {
		name, snapshot, _ := strings.Cut(message, " ")
		if t, ok := s.turns.byName.Load(name); ok {
			select {
			case t.(*turn).messages <- snapshot:
			default:
			}
		}
	}
	s.keepSubscribed(ctx, key, s.layout.turnChannels()+s.turns.id, heard, func(err error) {
		s.turns.subscribed.Store(err == nil)
		for _, t := range s.turns.byName.Range {
			notify(t.(*turn).missed)
		}
		if serverSaid(err, "NOPERM") {
			stop()
		}
	})
}

// await blocks until it is time to commit again, or fails with errTakenOver. It returns the versions that came
// with the turn. It also asks now and then whose turn it is, as a message may be lost, and nobody tells of a turn that lapses.
func (t *turn) await(ctx context.Context, key, turnOf string) ([]version, error) {
	s := t.store
	s.turns.start.Do(func() { go s.listenForTurns(key) })
	for since := time.Now(); ; {
		interval := deafInterval
		if s.turns.subscribed.Load() {
			interval = turnLength
		}
		select {
		case message := <-t.messages:
			if message != takenMessage {
				return t.versionsIn(message), nil
			}
		case <-ctx.Done():
			return nil, s.interrupted(ctx)
		case <-t.missed:
		case <-time.After(interval):
		}
		current, err := t.whose(ctx, key)
		if errors.Is(err, errTakenOver) {
			t.joined = false
		}
		if err != nil {
			return nil, err
		}
		if current != turnOf {
			turnOf, since = current, time.Now()
		}
		isOver := current == "" || strings.HasPrefix(current, t.Ticket) || time.Since(since) >= turnLength
		if isOver && len(t.messages) == 0 {
			return nil, nil
		}
	}
}

// whose reads the field 'turn', which is empty when nobody has the turn. It fails with errTakenOver if it no longer matters.
func (t *turn) whose(ctx context.Context, key string) (string, error) {
	r := &serverCall{key: key, command: []string{"HGET", key, "turn"}}
	requests := []*serverCall{r}
	receipt := &serverCall{key: key, command: []string{"HGET", key, "receipt-taken:" + t.name}}
	if t.Handover != "" {
		requests = append(requests, receipt)
	}
	if err := t.store.exchange(ctx, t.store.maxWait(), requests...); err != nil {
		return "", err
	}
	if receipt.answered && receipt.reply.Error() == nil {
		return "", errTakenOver
	}
	current, _ := r.reply.ToString()
	return current, r.err
}

// versionsIn believes only a message that shows the whole ticket: anyone may be able to publish on its channel.
func (t *turn) versionsIn(message string) []version {
	var sent struct{ Keys, Fields []string }
	if json.Unmarshal([]byte(message), &sent) != nil || len(sent.Keys) == 0 {
		return nil
	}
	told, err := parseDescription(sent.Fields, sent.Keys)
	if err != nil || told.status != t.Ticket || len(told.rest)%2 != 0 {
		return nil
	}
	// The first is the record whose turn it is.
	record := &told.versions[0]
	for pair := range slices.Chunk(told.rest, 2) {
		record.Handovers = append(record.Handovers, state.Handover{ID: pair[0], Data: []byte(pair[1])})
	}
	return told.versions
}

// leave gives up the ticket of an update that ends with no commit applied. It tries only briefly, as a turn lapses anyway.
func (t *turn) leave() {
	if t.joined {
		encoded, _ := json.Marshal(t.wireTurn) // Strings and integers always encode.
		t.store.tryBriefly(leaveWithin, script(turnsScript+leaveTurnsScript, t.keys, string(encoded)))
	}
	t.store.turns.byName.Delete(t.name)
}

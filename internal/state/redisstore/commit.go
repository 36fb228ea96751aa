package redisstore

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"guard/internal/pid"
	"guard/internal/state"
)

// What commit.lua answers, besides "late".
const (
	statusApplied   = "applied"
	statusConflict  = "conflict"
	statusForgotten = "forgotten"
)

const (
	// commitWindow is how long after its snapshot a commit is valid. It ends before the sender stops
	// retrying, so that a copy that was held up in the network is not applied after an outage was reported.
	commitWindow = noticeWithin - 2*shortestAttempt
	// replyGrace is how long a caller whose context has ended still waits to hear what became of its commit.
	replyGrace = 500 * time.Millisecond
)

// commit is the changes of one update on their way to the server. Every copy that is sent bears the same
// token, and the server keeps a receipt for it, so they are applied once however many replies are lost.
type commit struct {
	keys    []string
	changes []state.Change
	request *request
	status  string
}

// wireCommit is what commit.lua takes. Times and lengths are milliseconds.
type wireCommit struct {
	// Token becomes the records' revision. Being random, it cannot recur after a deletion as a counter would.
	Token string `json:"token"`
	// Conditional asks that no record, changed or not, has a new revision.
	Conditional bool         `json:"conditional"`
	Deadline    int64        `json:"deadline"`
	ReceiptEnd  int64        `json:"receipt_end"`
	LogLength   int          `json:"log_length"`
	Changes     []wireChange `json:"changes"`
}

type wireChange struct {
	Revision    string `json:"revision"`
	Conditional bool   `json:"conditional"`
	// Keep is set when there is data, and is negative for ever.
	Keep     *int64      `json:"keep,omitempty"`
	Delete   bool        `json:"delete,omitempty"`
	SetAside bool        `json:"set_aside,omitempty"`
	Urgent   bool        `json:"urgent,omitempty"`
	Enter    *wireLease  `json:"enter,omitempty"`
	Leave    []string    `json:"leave,omitempty"`
	Events   []wireEvent `json:"events,omitempty"`
	Enqueue  *wireEntry  `json:"enqueue,omitempty"`
	Dequeue  *wireEntry  `json:"dequeue,omitempty"`
	// Drop is how the names of the fields to delete start.
	Drop []string `json:"drop,omitempty"`
}

type wireLease struct {
	ID     string `json:"id"`
	Length int64  `json:"length"`
	Holder string `json:"holder"`
	Note   string `json:"note,omitempty"`
}

type wireEvent struct {
	Log   state.Log `json:"log"`
	Row   string    `json:"row"`
	Tally string    `json:"tally,omitempty"`
	Data  string    `json:"data"`
}

// isConditional is false for a change that only adds events: a stream of refusals must not starve a run.
func isConditional(c state.Change) bool {
	return c.Data != nil || c.Delete || c.SetAside || c.Enter != nil || len(c.Leave) > 0 ||
		len(c.DropOutputs) > 0 || changesDueIndex(c)
}

func changesDueIndex(c state.Change) bool { return !c.Enqueue.IsZero() || !c.Dequeue.IsZero() }

func hasEffect(c state.Change) bool { return isConditional(c) || len(c.Events) > 0 }

// newCommit leaves out the read-only records, and returns nil if the others do not change.
func (s *Store) newCommit(refs []state.Ref, bases []version, changes []state.Change) *commit {
	c := &commit{}
	var wire wireCommit
	var data []string
	for i, change := range changes {
		if !refs[i].ReadOnly {
			wire.Changes = append(wire.Changes, s.newWireChange(refs[i].Name, bases[i].revision, change))
			c.keys, c.changes, data = append(c.keys, bases[i].Place), append(c.changes, change), append(data, string(change.Data))
		}
	}
	if !slices.ContainsFunc(c.changes, hasEffect) {
		return nil
	}
	deadline := bases[0].Now.Add(commitWindow)
	wire.Token, wire.Conditional, wire.LogLength = state.NewRunID(), slices.ContainsFunc(c.changes, isConditional), state.LogLength
	wire.Deadline, wire.ReceiptEnd = deadline.UnixMilli(), deadline.Add(s.maxWait()+time.Second).UnixMilli()
	keys := slices.Clone(c.keys)
	if slices.ContainsFunc(c.changes, changesDueIndex) {
		keys = append(keys, s.layout.dueIndex())
	}
	encoded, _ := json.Marshal(wire) // Strings and integers always encode.
	c.request = script(commitScript, keys, append([]string{string(encoded), s.layout.goneChannels()}, data...)...)
	return c
}

func (s *Store) newWireChange(name, revision string, change state.Change) wireChange {
	wire := wireChange{
		Revision:    revision,
		Conditional: isConditional(change),
		Delete:      change.Delete,
		SetAside:    change.SetAside,
		Urgent:      change.Urgent,
		Leave:       change.Leave,
		Enqueue:     newWireEntry(name, change.Enqueue),
		Dequeue:     newWireEntry(name, change.Dequeue),
	}
	if change.Data != nil && !change.Delete {
		wire.Keep = new(milliseconds(change.Keep))
		if change.Keep == state.Forever {
			*wire.Keep = -1
		}
	}
	if run := change.Enter; run != nil {
		wire.Enter = &wireLease{ID: run.ID, Length: milliseconds(s.lease), Note: string(run.Note)}
		if run.Guard != (pid.Identity{}) {
			holder, _ := json.Marshal(run) // Strings and integers always encode.
			wire.Enter.Holder = string(holder)
		}
	}
	for _, name := range change.DropOutputs {
		pages, writers := outputFields(name)
		wire.Drop = append(wire.Drop, pages, writers)
	}
	for _, event := range change.Events {
		wire.Events = append(wire.Events, wireEvent{event.Log, event.Row, event.Tally, string(event.Data)})
	}
	return wire
}

// send delivers commits and fills in their outcomes.
func (s *Store) send(ctx context.Context, commits ...*commit) error {
	if ctx.Err() != nil {
		return s.interrupted(ctx)
	}
	requests := make([]*request, len(commits))
	for i, c := range commits {
		requests[i] = c.request
		for _, leaving := range s.leftBy(c) {
			leaving.leaving.Add(1)
			defer leaving.leaving.Add(-1)
		}
	}
	ctx, cancel := withGrace(ctx)
	defer cancel()
	if err := s.exchange(ctx, s.maxWait(), requests...); err != nil {
		return err
	}
	for _, c := range commits {
		if err := s.conclude(c); err != nil {
			return err
		}
	}
	return nil
}

// withGrace returns a context that ends replyGrace after its parent, with the same cause.
func withGrace(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() {
		sleep(ctx, replyGrace)
		cancel(context.Cause(parent))
	})
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// leftBy lists this store's own leases that a commit ends.
func (s *Store) leftBy(c *commit) []*lease {
	var left []*lease
	for i, change := range c.changes {
		left = append(left, s.ownLeases(c.keys[i], change.Leave)...)
	}
	return left
}

func (s *Store) conclude(c *commit) error {
	fields, err := c.request.strings()
	if err != nil {
		return err
	} else if len(fields) < 2 {
		return errStrangeReply
	}
	c.status = fields[0]
	if c.status == statusForgotten && c.request.inDoubt {
		return fmt.Errorf("%w: the reply to a change of %s was lost, and it is too late to ask again", state.ErrUnavailable, c.keys[0])
	}
	if c.status != statusApplied {
		return nil
	}
	for _, left := range s.leftBy(c) {
		left.end()
	}
	if fields[1] == "" {
		// The slot may be another's by now, so the caller must not start.
		return fmt.Errorf("%w: the lease on %s ran out before Redis could confirm it", state.ErrUnavailable, c.keys[0])
	}
	return nil
}

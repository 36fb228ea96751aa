package redisstore

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"guard/internal/state"
)

// What commit.lua answers, besides "late".
const (
	statusApplied   = "applied"
	statusConflict  = "conflict"
	statusQueued    = "queued"
	statusOutdated  = "outdated"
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
	wire    wireCommit
	// otherKeys are the reused read-only records, then the lists that change, and then the due index if it changes.
	otherKeys []string

	// These are set by send.
	request *request
	status  string
	// turnOf is whose turn it was, if the commit was queued.
	turnOf string
}

// isConditional is false for a change that only adds events: a stream of refusals must not starve a run.
func isConditional(c state.Change) bool {
	return c.Data != nil || c.Delete || c.SetAside || c.Enter != nil || len(c.Leave) > 0 ||
		len(c.DropOutputs) > 0 || len(c.TakeOver) > 0 || len(c.List)+len(c.Unlist) > 0 || changesDueIndex(c)
}

func changesDueIndex(c state.Change) bool { return !c.Enqueue.IsZero() || !c.Dequeue.IsZero() }

func hasEffect(c state.Change) bool { return isConditional(c) || len(c.Events) > 0 }

// newCommit ignores the changes of read-only records, and returns nil if the others do not change.
func (s *Store) newCommit(refs []state.Ref, bases []version, changes []state.Change) *commit {
	deadline := bases[0].Now.Add(commitWindow)
	c := &commit{wire: wireCommit{
		Token:      state.NewRunID(),
		Deadline:   deadline.UnixMilli(),
		ReceiptEnd: deadline.Add(s.maxWait() + time.Second).UnixMilli(),
		LogLength:  state.LogLength,
	}}
	for i, base := range bases {
		switch {
		case !refs[i].ReadOnly:
			c.keys, c.changes = append(c.keys, base.Place), append(c.changes, changes[i])
			c.wire.Changes = append(c.wire.Changes, s.newWireChange(refs[i].Name, base.revision, changes[i]))
		case base.reused:
			c.otherKeys, c.wire.Reused = append(c.otherKeys, base.Place), append(c.wire.Reused, base.revision)
		}
	}
	if !slices.ContainsFunc(c.changes, hasEffect) {
		return nil
	}
	s.addLists(c)
	if slices.ContainsFunc(c.changes, changesDueIndex) {
		c.otherKeys = append(c.otherKeys, s.layout.dueIndex())
	}
	c.wire.Conditional = slices.ContainsFunc(c.changes, isConditional)
	return c
}

func (s *Store) encode(c *commit) *request {
	encoded, _ := json.Marshal(c.wire) // Strings and integers always encode.
	arguments := []string{string(encoded), s.layout.goneChannels()}
	for _, change := range c.changes {
		arguments = append(arguments, string(change.Data))
	}
	return script(turnsScript+commitScript, slices.Concat(c.keys, c.otherKeys), arguments...)
}

// send delivers commits and fills in their outcomes.
func (s *Store) send(ctx context.Context, commits ...*commit) error {
	if ctx.Err() != nil {
		return s.interrupted(ctx)
	}
	requests := make([]*request, len(commits))
	for i, c := range commits {
		c.request = s.encode(c)
		requests[i] = c.request
		defer s.expectLeaving(c)()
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

// expectLeaving says, until done is called, that the leases which a commit ends may go without being lost.
func (s *Store) expectLeaving(c *commit) (done func()) {
	left := s.leftBy(c)
	for _, l := range left {
		l.leaving.Add(1)
	}
	return func() {
		for _, l := range left {
			l.leaving.Add(-1)
		}
	}
}

func (s *Store) endLeftBy(c *commit) {
	for _, left := range s.leftBy(c) {
		left.end()
	}
}

func (s *Store) conclude(c *commit) error {
	fields, err := c.request.strings()
	if err != nil {
		return err
	} else if len(fields) < 2 {
		return errStrangeReply
	}
	c.status = fields[0]
	if c.status == statusQueued {
		c.turnOf = fields[1]
	}
	if c.status == statusForgotten && c.request.inDoubt {
		return fmt.Errorf("%w: the reply to a change of %s was lost, and it is too late to ask again", state.ErrUnavailable, c.keys[0])
	}
	if c.status != statusApplied {
		return nil
	}
	s.endLeftBy(c)
	if fields[1] == "" {
		// The slot may be another's by now, so the caller must not start.
		return fmt.Errorf("%w: the lease on %s ran out before Redis could confirm it", state.ErrUnavailable, c.keys[0])
	}
	return nil
}

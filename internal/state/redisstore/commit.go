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
	// window is how long after its snapshot the commit is valid, besides the time for its upload.
	window time.Duration
	readAt time.Time

	// These are set by send.
	call   *serverCall
	status string
	// If the commit was queued, waitsAt is the key and turnOf is whose turn it was there.
	waitsAt, turnOf string
}

// isConditional is false for a change that only adds events: a stream of refusals must not starve a run.
func isConditional(c state.Change) bool {
	return c.Data != nil || c.Delete || c.SetAside || c.Enter != nil || len(c.Leave) > 0 ||
		len(c.DropOutputs) > 0 || len(c.TakeOver) > 0 || len(c.List)+len(c.Unlist) > 0 || !c.Enqueue.IsZero() || !c.Dequeue.IsZero()
}

func hasEffect(c state.Change) bool { return isConditional(c) || len(c.Events) > 0 }

// newCommit ignores the changes of read-only records, and returns nil if the others do not change.
func (s *Store) newCommit(refs []state.Ref, bases []version, changes []state.Change) *commit {
	c := &commit{window: commitWindow, readAt: bases[0].Now, wire: wireCommit{Token: state.NewRunID(), LogLength: state.LogLength}}
	for i, base := range bases {
		if !refs[i].ReadOnly {
			c.keys, c.changes = append(c.keys, base.Place), append(c.changes, changes[i])
			c.wire.Changes = append(c.wire.Changes, s.newWireChange(base.revision, changes[i]))
			c.wire.Indexes = append(c.wire.Indexes, s.indexEdits(refs[i].Name, changes[i])...)
		}
	}
	if !slices.ContainsFunc(c.changes, hasEffect) {
		return nil
	}
	c.wire.Conditional = slices.ContainsFunc(c.changes, isConditional)
	return c
}

func (s *Store) encode(c *commit) *serverCall {
	source, keys := turnsScript, slices.Clone(c.keys)
	if len(c.wire.Indexes) > 0 {
		source += indexesScript
	}
	for _, edit := range c.wire.Indexes {
		keys = append(keys, edit.key)
	}
	arguments := []string{"", s.layout.goneChannels()}
	for _, change := range c.changes {
		arguments = append(arguments, string(change.Data))
	}
	call := script(source+commitScript, keys, arguments...)
	call.mustReplicate, call.canSplit = c.wire.Conditional, len(c.keys) == 1 && len(keys) > 1

	deadline := c.readAt.Add(c.window + call.uploadTime())
	c.wire.Deadline, c.wire.ReceiptEnd = deadline.UnixMilli(), deadline.Add(s.followUp(s.maxWait())+time.Second).UnixMilli()
	encoded, _ := json.Marshal(c.wire) // Strings and integers always encode.
	call.command[len(call.command)-len(arguments)] = string(encoded)
	// A copy that went in another form may have been applied too.
	call.inDoubt.Store(c.call != nil && c.call.inDoubt.Load())
	return call
}

// send delivers commits and fills in their outcomes.
func (s *Store) send(ctx context.Context, commits ...*commit) error {
	if ctx.Err() != nil {
		return s.interrupted(ctx)
	}
	requests := make([]*serverCall, len(commits))
	for i, c := range commits {
		c.call = s.encode(c)
		requests[i] = c.call
		defer s.expectLeaving(c)()
	}
	ctx, cancel := withReplyGrace(ctx)
	defer cancel()
	if err := s.write(ctx, s.maxWait(), requests...); err != nil {
		return err
	}
	for _, c := range commits {
		if err := s.conclude(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// giveBack ends the leases that a commit was granted but could not confirm, so that they hold up nobody.
func (s *Store) giveBack(c *commit) {
	var releases []*serverCall
	for i, change := range c.changes {
		if change.Enter != nil && c.call != nil && c.call.wasApplied {
			if change.Undo != nil {
				change.Undo()
			}
			releases = append(releases, s.release(leaseName{c.keys[i], change.Enter.ID}))
		}
	}
	if releases != nil {
		s.tryBriefly(leaveWithin, releases...)
	}
}

// withReplyGrace returns a context that ends replyGrace after its parent, with the same cause.
func withReplyGrace(parent context.Context) (context.Context, context.CancelFunc) {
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

func (s *Store) conclude(ctx context.Context, c *commit) error {
	fields, err := c.call.strings()
	if serverSaid(err, "TRYAGAIN") {
		return s.sendApart(ctx, c)
	} else if err != nil {
		return err
	} else if len(fields) < 2 {
		return errStrangeReply
	}
	c.status = fields[0]
	if c.status == statusQueued {
		c.turnOf, c.waitsAt = fields[1], fields[len(fields)-1]
	}
	if c.status == statusForgotten && c.call.inDoubt.Load() {
		return fmt.Errorf("%w: a reply about %s was lost, and it is too late to ask again; %w", state.ErrUnavailable, c.keys[0], state.ErrUnconfirmed)
	}
	if c.status != statusApplied {
		return nil
	}
	s.endLeftBy(c)
	if fields[1] == "" {
		// The slot may be another's by now, so the caller must not start.
		return fmt.Errorf("%w: the lease on %s ran out before Redis could confirm it; %w", state.ErrUnavailable, c.keys[0], state.ErrUnconfirmed)
	}
	return nil
}

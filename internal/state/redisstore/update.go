package redisstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"guard/internal/state"
)

const (
	// contentionLimit ends an update that is overtaken in its own turn, again and again, by callers that take no turns.
	contentionLimit = time.Minute
	// maxLate ends an update whose commits all take too long to reach a healthy server.
	maxLate = 3
)

// transaction is one call of Update, through all its attempts.
type transaction struct {
	store *Store
	refs  []state.Ref
	// current is what the next edit sees.
	current []version
	// isPatched is set if current has a record to be changed that is as it was for an earlier attempt.
	isPatched bool
	// slowness is how long the last commit took, if it reached a healthy server too late.
	slowness time.Duration
	// turn is nil until the first commit.
	turn *turn

	// These follow the commits that were not applied, in order to give up on them in the end.
	lastQueued, lastOnTime time.Time
	unexplainedLate        int
}

// Update implements state.Records by compare-and-swap.
func (s *Store) Update(ctx context.Context, refs []state.Ref, edit func([]state.Snapshot) ([]state.Change, error)) ([]state.Presence, error) {
	current, err := s.read(ctx, refs)
	if err != nil {
		return nil, err
	}
	tx := &transaction{store: s, refs: refs, current: current, lastQueued: time.Now(), lastOnTime: time.Now()}
	server := current[max(slices.IndexFunc(refs, func(ref state.Ref) bool { return !ref.ReadOnly }), 0)].server
	for {
		changes, err := edit(tx.snapshots())
		if err != nil {
			return nil, err
		}
		c := s.newCommit(refs, tx.current, changes)
		if tx.isPatched && (c == nil || !c.wire.Conditional) {
			// No commit would notice that the decision rests on an old version.
			if err := tx.read(ctx); err != nil {
				return nil, err
			}
			continue
		} else if c == nil {
			return make([]state.Presence, len(refs)), nil
		}
		if err := s.checkDurability(server, c.changes...); err != nil {
			return nil, err
		}
		if tx.turn == nil {
			tx.turn = s.newTurn(c, current[0].Now)
			defer tx.turn.leave()
			if tx.turn.Handover != "" {
				defer s.expectLeaving(c)()
			}
		}
		c.wire.Turn, c.window = &tx.turn.wireTurn, c.window+2*tx.slowness
		if err := s.send(ctx, c); err != nil {
			tx.turn.joined = tx.turn.joined && (c.call == nil || !c.call.wasApplied)
			s.giveBack(c)
			return nil, err
		}
		if c.status == statusApplied {
			tx.turn.joined = false
			return tx.holdEntered(c), nil
		}
		if err := tx.noteRefusal(c); err != nil {
			return nil, err
		}
		switch err := tx.refresh(ctx, c); {
		case errors.Is(err, errTakenOver) && s.router.replicated.Load():
			// The next commit finds the receipt, and waits until the replicas have it.
		case errors.Is(err, errTakenOver):
			s.endLeftBy(c)
			return make([]state.Presence, len(refs)), nil
		case err != nil:
			return nil, err
		}
	}
}

func (tx *transaction) snapshots() []state.Snapshot {
	snapshots := make([]state.Snapshot, len(tx.current))
	for i := range tx.current {
		snapshots[i] = tx.current[i].Snapshot
	}
	return snapshots
}

// holdEntered starts to renew the leases that a commit was granted, and lists them as the refs are.
func (tx *transaction) holdEntered(c *commit) []state.Presence {
	presences := make([]state.Presence, len(tx.refs))
	for i, record := range tx.current {
		if at := slices.Index(c.keys, record.Place); at >= 0 && c.changes[at].Enter != nil {
			presences[i] = tx.store.hold(record.Place, *c.changes[at].Enter, c.call.sentAt)
		}
	}
	return presences
}

// noteRefusal takes a commit that was not applied, and returns the reason to give up, if it is time to.
func (tx *transaction) noteRefusal(c *commit) error {
	switch c.status {
	case statusQueued:
		tx.turn.joined = true
	case statusConflict:
		tx.turn.joined, tx.lastOnTime, tx.unexplainedLate = true, time.Now(), 0
		if took := time.Since(tx.lastQueued); took > max(contentionLimit, 2*tx.store.lease) {
			return fmt.Errorf("other callers kept changing %s for %v", c.keys[0], took.Round(time.Second))
		}
	default:
		switch {
		case c.call.inDoubt.Load() && tx.store.router.replicated.Load():
			// A new master never got the change, which may now be decided afresh.
			tx.lastOnTime, tx.unexplainedLate = time.Now(), tx.unexplainedLate+1
		case c.call.outage == nil:
			tx.slowness, tx.unexplainedLate = tx.store.uptime()-c.call.sentAt, tx.unexplainedLate+1
		case time.Since(tx.lastOnTime) > tx.store.maxWait()-noticeWithin/2:
			// A server that reads but will not write answers each commit "late" in the end.
			return fmt.Errorf("%w: %w", state.ErrUnavailable, c.call.outage)
		}
		if tx.unexplainedLate == maxLate {
			return fmt.Errorf("%w: changes to %s take over %v to reach Redis", state.ErrUnavailable, c.keys[0], c.window)
		}
	}
	return nil
}

// refresh gets the versions for the next attempt, after waiting for its turn if it must.
// If the server has sent some, with the conflict or with the turn, the others are taken to be unchanged.
func (tx *transaction) refresh(ctx context.Context, c *commit) (err error) {
	var sent []version
	switch c.status {
	case statusQueued:
		sent, err = tx.turn.await(ctx, c.waitsAt, c.turnOf)
		tx.lastQueued, tx.lastOnTime, tx.unexplainedLate = time.Now(), time.Now(), 0
	case statusConflict:
		var conflict description
		conflict, err = descriptionIn(c.call, c.keys...)
		sent = conflict.versions
	}
	if err != nil {
		return err
	}
	if len(sent) == 0 {
		return tx.read(ctx)
	}
	tx.isPatched = slices.ContainsFunc(c.keys, func(key string) bool {
		return !slices.ContainsFunc(sent, func(v version) bool { return v.Place == key })
	})
	tx.current = tx.store.inOrder(tx.refs, append(sent, tx.current...))
	return nil
}

func (tx *transaction) read(ctx context.Context) (err error) {
	tx.current, err = tx.store.read(ctx, tx.refs)
	tx.isPatched = false
	return err
}

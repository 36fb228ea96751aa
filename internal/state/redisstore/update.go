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
	for {
		changes, err := edit(tx.snapshots())
		if err != nil {
			return nil, err
		}
		c := s.newCommit(refs, tx.current, changes)
		if c == nil {
			return make([]state.Presence, len(refs)), nil
		}
		if tx.turn == nil {
			tx.turn = s.newTurn(c, current[0].Now)
			defer tx.turn.leave()
			if tx.turn.Handover != "" {
				defer s.expectLeaving(c)()
			}
		}
		c.wire.Turn = &tx.turn.wireTurn
		if err := s.send(ctx, c); err != nil {
			return nil, err
		}
		if c.status == statusApplied {
			tx.turn.joined = false
			return tx.holdEntered(c), nil
		}
		if err := tx.noteRefusal(c); err != nil {
			return nil, err
		}
		if err := tx.refresh(ctx, c); errors.Is(err, errTakenOver) {
			s.endLeftBy(c)
			return make([]state.Presence, len(refs)), nil
		} else if err != nil {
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
			presences[i] = tx.store.hold(leaseName{record.Place, c.changes[at].Enter.ID}, c.request.sentAt)
		}
	}
	return presences
}

// noteRefusal takes a commit that was not applied, and returns the reason to give up, if it is time to.
func (tx *transaction) noteRefusal(c *commit) error {
	switch c.status {
	case statusQueued:
		tx.turn.joined = true
	case statusConflict, statusOutdated:
		tx.turn.joined, tx.lastOnTime, tx.unexplainedLate = true, time.Now(), 0
		if took := time.Since(tx.lastQueued); took > max(contentionLimit, 2*tx.store.lease) {
			return fmt.Errorf("other callers kept changing %s for %v", c.keys[0], took.Round(time.Second))
		}
	default:
		// A server that reads but will not write answers each commit "late" in the end.
		if c.request.outage != nil && time.Since(tx.lastOnTime) > tx.store.maxWait()-noticeWithin/2 {
			return fmt.Errorf("%w: %w", state.ErrUnavailable, c.request.outage)
		} else if c.request.outage == nil {
			tx.unexplainedLate++
		}
		if tx.unexplainedLate == maxLate {
			return fmt.Errorf("%w: changes to %s take over %v to reach Redis", state.ErrUnavailable, c.keys[0], commitWindow)
		}
	}
	return nil
}

// refresh gets the versions for the next attempt, after waiting for its turn if it must.
// It reads only if the server has not sent all that is needed, with the conflict or with the turn.
func (tx *transaction) refresh(ctx context.Context, c *commit) (err error) {
	var sent []version
	switch c.status {
	case statusQueued:
		sent, err = tx.turn.await(ctx, c.turnOf)
		tx.lastQueued, tx.lastOnTime, tx.unexplainedLate = time.Now(), time.Now(), 0
	case statusConflict:
		var conflict description
		conflict, err = descriptionIn(c.request, c.keys...)
		sent = conflict.versions
	}
	if err != nil {
		return err
	}
	// The commit will check that the read-only records are still as they were read, which a cluster cannot do.
	hasReadOnly := len(c.keys) < len(tx.refs)
	if len(sent) < len(c.keys) || hasReadOnly && tx.store.router.clustered.Load() {
		tx.current, err = tx.store.read(ctx, tx.refs)
		return err
	}
	for _, earlier := range tx.current {
		earlier.reused = true
		sent = append(sent, earlier)
	}
	tx.current = tx.store.inOrder(tx.refs, sent)
	return nil
}

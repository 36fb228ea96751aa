package redisstore

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"guard/internal/state"
)

const (
	// maxBackoff bounds the pause between attempts on a crowded record.
	maxBackoff = 400 * time.Millisecond
	// contentionLimit ends an update that quicker hosts never let through.
	contentionLimit = time.Minute
	// maxLate ends an update whose commits all take too long to reach a healthy server.
	maxLate = 3
)

// SpansHosts implements state.Records.
func (s *Store) SpansHosts() bool { return true }

// Read implements state.Records.
func (s *Store) Read(ctx context.Context, ref state.Ref) (state.Snapshot, error) {
	read, err := s.describe(ctx, readRecord(s.layout.record(ref)))
	if err != nil {
		return state.Snapshot{}, err
	}
	return read.versions[0].Snapshot, nil
}

func readRecord(key string) *request { return script(readScript, []string{key}) }

// read takes one round trip. The records that may change are read by one script,
// and each read-only record by its own, as it may be on another node of a cluster.
func (s *Store) read(ctx context.Context, refs []state.Ref) ([]version, error) {
	groups := [][]string{nil}
	for _, ref := range refs {
		if ref.ReadOnly {
			groups = append(groups, []string{s.layout.record(ref)})
		} else {
			groups[0] = append(groups[0], s.layout.record(ref))
		}
	}
	groups = slices.DeleteFunc(groups, func(keys []string) bool { return keys == nil })
	requests := make([]*request, len(groups))
	for i, keys := range groups {
		requests[i] = script(readScript, keys)
	}
	if err := s.exchange(ctx, s.maxWait(), requests...); err != nil {
		return nil, err
	}
	var found []version
	for i, keys := range groups {
		read, err := descriptionIn(requests[i], keys...)
		if err != nil {
			return nil, err
		}
		found = append(found, read.versions...)
	}
	return s.inOrder(refs, found), nil
}

// inOrder arranges versions as refs are, and gives them all the time of the first.
func (s *Store) inOrder(refs []state.Ref, found []version) []version {
	versions := make([]version, len(refs))
	for i, ref := range refs {
		key := s.layout.record(ref)
		versions[i] = found[slices.IndexFunc(found, func(v version) bool { return v.Place == key })]
		versions[i].Now = found[0].Now
	}
	return versions
}

// Update implements state.Records by compare-and-swap.
func (s *Store) Update(ctx context.Context, refs []state.Ref, edit func([]state.Snapshot) ([]state.Change, error)) ([]state.Presence, error) {
	current, err := s.read(ctx, refs)
	if err != nil {
		return nil, err
	}
	started := time.Now()
	late := lateness{since: started}
	for conflicts := 0; time.Since(started) < max(contentionLimit, 2*s.lease); conflicts++ {
		snapshots := make([]state.Snapshot, len(current))
		for i := range current {
			snapshots[i] = current[i].Snapshot
		}
		changes, err := edit(snapshots)
		if err != nil {
			return nil, err
		}
		c := s.newCommit(refs, current, changes)
		if c == nil {
			return make([]state.Presence, len(refs)), nil
		}
		if err := s.send(ctx, c); err != nil {
			return nil, err
		} else if c.status == statusApplied {
			return s.holdEntered(c, refs), nil
		}
		if err := late.note(c, s.maxWait()); err != nil {
			return nil, fmt.Errorf("%w: %w", state.ErrUnavailable, err)
		}
		// One conflict is likely chance. More mean a crowd, which must spread out.
		if conflicts > 0 {
			roundTrip := max(s.uptime()-c.request.sentAt, time.Millisecond)
			sleep(ctx, rand.N(min(roundTrip<<min(conflicts+1, 9), maxBackoff)))
		}
		if current, err = s.read(ctx, refs); err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("other callers kept changing %s for %v", current[0].Place, time.Since(started).Round(time.Second))
}

// holdEntered starts to renew the leases that a commit was granted, and lists them as refs are.
func (s *Store) holdEntered(c *commit, refs []state.Ref) []state.Presence {
	presences := make([]state.Presence, len(refs))
	for i, ref := range refs {
		if at := slices.Index(c.keys, s.layout.record(ref)); at >= 0 && c.changes[at].Enter != nil {
			presences[i] = s.hold(leaseName{c.keys[at], c.changes[at].Enter.ID}, c.request.sentAt)
		}
	}
	return presences
}

// lateness follows a series of commits that missed their deadlines. A server that reads but will not
// write answers each of them "late" in the end, and the update would otherwise start over for ever.
type lateness struct {
	since       time.Time
	unexplained int
}

// note takes a commit that was not applied, and returns the reason to give up, if it is time to.
func (l *lateness) note(c *commit, maxWait time.Duration) error {
	switch {
	case c.status == statusConflict:
		*l = lateness{since: time.Now()}
	case c.request.outage == nil:
		l.unexplained++
		if l.unexplained == maxLate {
			return fmt.Errorf("changes to %s take over %v to reach Redis", c.request.key, commitWindow)
		}
	case time.Since(l.since) > maxWait-noticeWithin/2:
		return c.request.outage
	}
	return nil
}

// Sweep does nothing, as records expire by themselves.
func (s *Store) Sweep(context.Context, state.Kind, state.Edit) error { return nil }

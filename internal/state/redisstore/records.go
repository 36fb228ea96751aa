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
	versions, err := s.read(ctx, []string{s.layout.record(ref)})
	if err != nil {
		return state.Snapshot{}, err
	}
	return versions[0].Snapshot, nil
}

func (s *Store) read(ctx context.Context, keys []string) ([]version, error) {
	r := script(readScript, keys)
	if err := s.exchange(ctx, s.maxWait(), r); err != nil {
		return nil, err
	}
	return versionsIn(r, keys...)
}

// Update implements state.Records by compare-and-swap.
func (s *Store) Update(ctx context.Context, refs []state.Ref, edit func([]state.Snapshot) ([]state.Change, error)) ([]state.Presence, error) {
	keys := make([]string, len(refs))
	for i, ref := range refs {
		keys[i] = s.layout.record(ref)
	}
	current, err := s.read(ctx, keys)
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
		} else if !slices.ContainsFunc(changes, hasEffect) {
			return make([]state.Presence, len(refs)), nil
		}
		c := s.newCommit(refs, current, changes)
		if err := s.send(ctx, c); err != nil {
			return nil, err
		} else if c.status == statusApplied {
			return c.presences, nil
		}
		if err := late.note(c, s.maxWait()); err != nil {
			return nil, fmt.Errorf("%w: %w", state.ErrUnavailable, err)
		}
		// One conflict is likely chance, and its reply has fresh snapshots. More mean a crowd, which must spread out.
		if conflicts == 0 {
			current, err = versionsIn(c.request, keys...)
		} else {
			roundTrip := max(s.uptime()-c.request.sentAt, time.Millisecond)
			sleep(ctx, rand.N(min(roundTrip<<min(conflicts+1, 9), maxBackoff)))
			current, err = s.read(ctx, keys)
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, fmt.Errorf("other callers kept changing %s for %v", keys[0], time.Since(started).Round(time.Second))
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

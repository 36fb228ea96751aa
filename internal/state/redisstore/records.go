package redisstore

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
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

// version is a snapshot with what a commit needs in order to build on it.
type version struct {
	state.Snapshot
	revision string
}

// Read implements state.Records.
func (s *Store) Read(ref state.Ref) (state.Snapshot, error) {
	current, err := s.read(s.layout.record(ref))
	return current.Snapshot, err
}

func (s *Store) read(key string) (version, error) {
	r := script(readScript, []string{key})
	if err := s.exchange(s.maxWait(), r); err != nil {
		return version{}, err
	}
	return parseVersion(r)
}

// parseVersion reads the reply of the scripts' snapshot function.
func parseVersion(r *request) (version, error) {
	fields, err := r.strings()
	if serverSaid(err, "WRONGTYPE") {
		return version{}, fmt.Errorf("the Redis key %s is not guard's: remove it, or choose another prefix", r.key)
	} else if err != nil {
		return version{}, err
	}
	const header = 5
	if len(fields) < header || (len(fields)-header)%2 != 0 {
		return version{}, errStrangeReply
	}
	micros, err := integers(fields[1])
	if err != nil {
		return version{}, err
	}
	current := version{state.Snapshot{Now: time.UnixMicro(micros[0]), Place: r.key}, fields[2]}
	if fields[3] != "" {
		current.Data = []byte(fields[4])
	}
	leases := map[string]string{}
	for i := header; i < len(fields); i += 2 {
		leases[fields[i]] = fields[i+1]
	}
	current.Present = func(run state.Run) bool {
		_, live := leases[run.ID]
		return live
	}
	current.Holders = func() []state.Run { return holdersOf(leases) }
	return current, nil
}

func holdersOf(leases map[string]string) []state.Run {
	var holders []state.Run
	for id, holder := range leases {
		if holder != "" {
			run := state.Run{ID: id}
			_ = json.Unmarshal([]byte(holder), &run) // A holder counts even if its details are damaged.
			holders = append(holders, run)
		}
	}
	return holders
}

// Update implements state.Records by compare-and-swap.
func (s *Store) Update(ref state.Ref, edit state.Edit) (state.Presence, error) {
	current, err := s.read(s.layout.record(ref))
	if err != nil {
		return nil, err
	}
	return s.updateFrom(ref.Name, current, edit)
}

// updateFrom edits and commits until one commit is applied. The name is the record's, for the due index.
func (s *Store) updateFrom(name string, current version, edit state.Edit) (state.Presence, error) {
	started := time.Now()
	late := lateness{since: started}
	for conflicts := 0; time.Since(started) < max(contentionLimit, 2*s.lease); conflicts++ {
		change, err := edit(current.Snapshot)
		if err != nil || isZero(change) {
			return nil, err
		}
		c := s.newCommit(name, current, change)
		if err := s.send(c); err != nil {
			return nil, err
		}
		if c.status == statusApplied {
			return c.presence, nil
		}
		if err := late.note(c, s.maxWait()); err != nil {
			return nil, fmt.Errorf("%w: %w", state.ErrUnavailable, err)
		}
		if current, err = parseVersion(c.request); err != nil {
			return nil, err
		}
		// The first conflict is likely chance, and its reply is fresh. More mean a crowd, which must spread out.
		if conflicts > 0 {
			roundTrip := max(s.uptime()-c.request.sentAt, time.Millisecond)
			sleep(s.open, rand.N(min(roundTrip<<min(conflicts+1, 9), maxBackoff)))
			if current, err = s.read(current.Place); err != nil {
				return nil, err
			}
		}
	}
	return nil, fmt.Errorf("other callers kept changing %s for %v", current.Place, time.Since(started).Round(time.Second))
}

// lateness follows a series of commits that missed their deadlines. A server that reads but will not
// write answers each of them in the end, and would otherwise be retried for ever.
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
		if l.unexplained++; l.unexplained == maxLate {
			return fmt.Errorf("changes to %s take over %v to reach Redis", c.request.key, commitWindow)
		}
	case time.Since(l.since) > maxWait-noticeWithin/2:
		return c.request.outage
	}
	return nil
}

// Sweep does nothing, as records expire by themselves.
func (s *Store) Sweep(state.Kind, state.Edit) error { return nil }

package redisstore

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"guard/internal/state"
)

// version is a snapshot with what a commit needs in order to build on it.
type version struct {
	state.Snapshot
	revision string
	// server is nil if the version came with a turn, or the URL turns the checks off.
	server *survey
}

// description is a script's account of some records.
type description struct {
	status   string
	versions []version
	// rest is what the script added after the snapshots.
	rest []string
}

// describe exchanges a request whose reply starts with the snapshot of its key.
func (s *Store) describe(ctx context.Context, r *serverCall) (description, error) {
	if err := s.exchange(ctx, s.maxWait(), r); err != nil {
		return description{}, err
	}
	return descriptionIn(r, r.key)
}

// descriptionIn reads a reply that starts with the snapshots of these keys.
func descriptionIn(r *serverCall, keys ...string) (description, error) {
	fields, err := r.strings()
	switch {
	case serverSaid(err, "WRONGTYPE"):
		return description{}, fmt.Errorf("the Redis key %s is not guard's: remove it, or choose another prefix", strings.Join(keys, " or "))
	case serverSaid(err, "CROSSSLOT"):
		return description{}, fmt.Errorf("a Redis Cluster cannot change %s in one step, as %w: "+
			"use a server or Sentinel without Cluster for these keys, or nest one guard call in another", strings.Join(keys, " and "), state.ErrApart)
	case err != nil:
		return description{}, err
	}
	read, err := parseDescription(fields, keys)
	for i := range read.versions {
		read.versions[i].server = r.link.survey.Load()
	}
	return read, err
}

// parseDescription reads what the function snapshots of record.lua returns.
func parseDescription(fields, keys []string) (description, error) {
	if len(fields) < 2 {
		return description{}, errStrangeReply
	}
	micros, err := integers(fields[1])
	if err != nil {
		return description{}, err
	}
	d := description{status: fields[0], versions: make([]version, len(keys)), rest: fields[2:]}
	for i, key := range keys {
		if d.versions[i], d.rest, err = parseVersion(key, d.rest); err != nil {
			return description{}, err
		}
		d.versions[i].Now = time.UnixMicro(micros[0])
	}
	return d, nil
}

func parseVersion(key string, fields []string) (v version, rest []string, err error) {
	const header, leaseFields = 5, 3
	if len(fields) < header {
		return version{}, nil, errStrangeReply
	}
	revision, hasData, data, tallies := fields[0], fields[1] != "", fields[2], fields[3]
	count, err := strconv.ParseUint(fields[4], 10, 24)
	end := header + leaseFields*int(count)
	if err != nil || len(fields) < end {
		return version{}, nil, errStrangeReply
	}
	leases := liveLeases{}
	for lease := range slices.Chunk(fields[header:end], leaseFields) {
		leases[lease[0]] = liveLease{holder: lease[1], note: lease[2]}
	}
	v = version{Snapshot: newSnapshot(key, leases, tallies), revision: revision}
	if hasData {
		v.Data = []byte(data)
	}
	return v, fields[end:], nil
}

func newSnapshot(key string, leases liveLeases, tallies string) state.Snapshot {
	return state.Snapshot{
		Place:   key,
		Present: leases.present,
		Holders: leases.holders,
		Note:    leases.note,
		Tallies: func() (counts map[string]int) {
			_ = json.Unmarshal([]byte(tallies), &counts) // A record with no tallies has no such field.
			return counts
		},
	}
}

// liveLeases are a record's leases, by the id of their run.
type liveLeases map[string]liveLease

// liveLease has no holder if its run entered with no Guard.
type liveLease struct{ holder, note string }

func (l liveLeases) present(run state.Occupant) bool {
	_, live := l[run.ID]
	return live
}

func (l liveLeases) note(id string) []byte {
	if l[id].note == "" {
		return nil
	}
	return []byte(l[id].note)
}

func (l liveLeases) holders() []state.Occupant {
	var holders []state.Occupant
	for id, lease := range l {
		if lease.holder != "" {
			run := state.Occupant{ID: id, Note: l.note(id)}
			_ = json.Unmarshal([]byte(lease.holder), &run) // A holder counts even if its details are damaged.
			holders = append(holders, run)
		}
	}
	return holders
}

package redisstore

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"guard/internal/state"
)

// Traits implements state.Records.
func (s *Store) Traits() state.Traits {
	return state.Traits{Leases: true, Remote: true, ManyHosts: true}
}

// Now implements state.Records.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	fields, err := s.call(ctx, script(nowScript, []string{s.layout.dueIndex()}))
	if err != nil {
		return time.Time{}, err
	}
	micros, err := strconv.ParseInt(strings.Join(fields, ""), 10, 64)
	return time.UnixMicro(micros), err
}

// CheckUpdate implements state.Records. The read fails if a cluster keeps the records apart.
func (s *Store) CheckUpdate(ctx context.Context, refs []state.Ref, durable bool) error {
	versions, err := s.read(ctx, refs)
	if err != nil {
		return err
	}
	return s.checkDurability(versions[0].server, state.Change{Durable: durable})
}

// Read implements state.Records.
func (s *Store) Read(ctx context.Context, ref state.Ref) (state.Snapshot, error) {
	read, err := s.describe(ctx, readRecord(s.layout.record(ref)))
	if err != nil {
		return state.Snapshot{}, err
	}
	return read.versions[0].Snapshot, nil
}

func readRecord(key string) *serverCall { return script(readScript, []string{key}) }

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
	requests := make([]*serverCall, len(groups))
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

// inOrder takes the first version found for each ref, and gives them all the time of the very first.
func (s *Store) inOrder(refs []state.Ref, found []version) []version {
	versions := make([]version, len(refs))
	for i, ref := range refs {
		key := s.layout.record(ref)
		versions[i] = found[slices.IndexFunc(found, func(v version) bool { return v.Place == key })]
		versions[i].Now = found[0].Now
	}
	return versions
}

// Sweep does nothing, as records expire by themselves.
func (s *Store) Sweep(context.Context, state.Kind, state.Edit) error { return nil }

package redisstore

import (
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
}

// versionsIn reads a script's reply that describes these keys.
func versionsIn(r *request, keys ...string) ([]version, error) {
	fields, err := r.strings()
	switch {
	case serverSaid(err, "WRONGTYPE"):
		return nil, fmt.Errorf("the Redis key %s is not guard's: remove it, or choose another prefix", strings.Join(keys, " or "))
	case serverSaid(err, "CROSSSLOT"):
		return nil, fmt.Errorf("a Redis Cluster cannot change %s in one step, as they lie in different slots: "+
			"use a server or Sentinel without Cluster for these keys, or nest one guard call in another", strings.Join(keys, " and "))
	case err != nil:
		return nil, err
	}
	return parseVersions(fields, keys)
}

// parseVersions reads what the function snapshots of record.lua returns.
func parseVersions(fields, keys []string) ([]version, error) {
	const replyHeader, recordHeader, leaseFields = 2, 4, 3
	if len(fields) < replyHeader {
		return nil, errStrangeReply
	}
	micros, err := integers(fields[1])
	if err != nil {
		return nil, err
	}
	fields = fields[replyHeader:]
	versions := make([]version, len(keys))
	for i, key := range keys {
		if len(fields) < recordHeader {
			return nil, errStrangeReply
		}
		count, err := strconv.ParseUint(fields[3], 10, 24)
		end := recordHeader + leaseFields*int(count)
		if err != nil || len(fields) < end {
			return nil, errStrangeReply
		}
		leases := liveLeases{}
		for lease := range slices.Chunk(fields[recordHeader:end], leaseFields) {
			leases[lease[0]] = liveLease{holder: lease[1], note: lease[2]}
		}
		versions[i] = version{Snapshot: leases.snapshot(key), revision: fields[0]}
		versions[i].Now = time.UnixMicro(micros[0])
		if fields[1] != "" {
			versions[i].Data = []byte(fields[2])
		}
		fields = fields[end:]
	}
	return versions, nil
}

// liveLeases are a record's leases, by the id of their run.
type liveLeases map[string]liveLease

// liveLease has no holder if its run entered with no Guard.
type liveLease struct{ holder, note string }

func (l liveLeases) snapshot(key string) state.Snapshot {
	return state.Snapshot{Place: key, Present: l.present, Holders: l.holders, Note: l.note}
}

func (l liveLeases) present(run state.Run) bool {
	_, live := l[run.ID]
	return live
}

func (l liveLeases) note(id string) []byte {
	if l[id].note == "" {
		return nil
	}
	return []byte(l[id].note)
}

func (l liveLeases) holders() []state.Run {
	var holders []state.Run
	for id, lease := range l {
		if lease.holder != "" {
			run := state.Run{ID: id, Note: l.note(id)}
			_ = json.Unmarshal([]byte(lease.holder), &run) // A holder counts even if its details are damaged.
			holders = append(holders, run)
		}
	}
	return holders
}

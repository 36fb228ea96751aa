package filestore

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"guard/internal/state"
)

// orphanAge is how long an output may lie unchanged without a record, which may be yet to come.
const orphanAge = time.Hour

// UpdateAll implements state.Records. It carries on past a record that fails, and reports the first failure.
func (s *Store) UpdateAll(ctx context.Context, kind state.Kind, edit state.Edit) (deleted int, err error) {
	area, err := s.area(kind, existing)
	if err != nil {
		return 0, ignoreMissing(err)
	}
	defer area.close()
	var first error
	carryOn := func(err error) error {
		first = cmp.Or(first, err)
		return nil
	}
	err = s.eachShard(kind, func(shard *dir, names []string) error {
		for _, name := range names {
			hash, _, _ := strings.Cut(name, ".")
			isRecord := name == hash+recordSuffix
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			if len(hash) != hashLength || !isRecord && !s.isLeftover(shard, name) {
				continue
			}
			locked, err := s.lock(ctx, area, shardPath(kind, hash))
			if err != nil && ctx.Err() != nil {
				return err
			} else if err != nil {
				// The rest of the shard would wait for the same lock.
				return carryOn(err)
			}
			var wasDeleted bool
			if isRecord {
				wasDeleted, err = s.updateStored(ctx, area, locked, kind, hash, edit)
			} else if s.isLeftover(shard, name) {
				shard.removeAll(name)
			}
			locked.release()
			first = cmp.Or(first, err)
			if wasDeleted {
				deleted++
			}
		}
		return nil
	}, carryOn)
	if err == nil {
		err = s.clearDeadPresences(ctx, area, kind)
	}
	return deleted, errors.Join(err, first)
}

// isLeftover recognises a draft, a damaged record that was set aside, and an old file whose record is gone.
// The answer is certain only under the shard's lock.
func (s *Store) isLeftover(shard *dir, name string) bool {
	if strings.HasSuffix(name, draftSuffix) || strings.HasSuffix(name, damagedSuffix) {
		return true
	}
	hash, suffix := name[:hashLength], name[hashLength:]
	if !slices.Contains(sideSuffixes(), suffix) || !shard.lacks(hash+recordSuffix) {
		return false
	}
	stat, err := shard.stat(name)
	return err == nil && s.now().Sub(time.Unix(stat.Mtim.Unix())) > orphanAge
}

// clearDeadPresences removes the files of runs that died before a record came to name them.
func (s *Store) clearDeadPresences(ctx context.Context, area *dir, kind state.Kind) error {
	// The other kinds of the queue keep their presences in the directory of the jobs'.
	if !isShared(kind) && kind != state.Jobs {
		return nil
	}
	return s.eachPresence(kind, "", func(hash string, run state.Occupant) {
		if ctx.Err() != nil || s.present(kind, hash, run) {
			return
		}
		// A new presence is unlocked for a moment, but only while its record's shard is locked.
		if locked, err := tryLock(area, shardPath(kind, hash)); err == nil {
			if !s.present(kind, hash, run) {
				s.removePresence(kind, hash, run.ID)
			}
			locked.release()
		}
	})
}

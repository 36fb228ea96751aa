package redisstore

import (
	"context"
	"crypto/sha256"
	"strconv"
	"time"

	"guard/internal/state"
)

const (
	// scanCount is about how many keys the server looks at in a round trip, which takes it a few milliseconds. Most may be another program's.
	scanCount = "10000"
	// readsAtOnce bounds the memory of a listing.
	readsAtOnce = 200
)

// Each implements state.Records.
func (s *Store) Each(ctx context.Context, kind state.Kind, visit func(state.Snapshot) error) error {
	return s.scan(ctx, kind, readRecord, func(batch []description) error {
		for _, read := range batch {
			if err := visit(read.versions[0].Snapshot); err != nil {
				return err
			}
		}
		return nil
	})
}

// UpdateAll implements state.Records. Crashes leave nothing here that does not expire.
func (s *Store) UpdateAll(ctx context.Context, kind state.Kind, edit state.Edit) (deleted int, err error) {
	err = s.scan(ctx, kind, readRecord, func(batch []description) error {
		commits, editErr := s.editBatch(kind, batch, edit)
		if err := s.send(ctx, commits...); err != nil {
			return err
		}
		for _, c := range commits {
			applied := c.changes[0]
			if c.status != statusApplied {
				var err error
				if applied, err = s.editAgain(ctx, s.layout.ref(kind, c.keys[0]), edit); err != nil {
					return err
				}
			}
			if applied.Delete {
				deleted++
			}
		}
		return editErr
	})
	return deleted, err
}

// editBatch returns the commits that were decided before any error.
func (s *Store) editBatch(kind state.Kind, batch []description, edit state.Edit) ([]*commit, error) {
	var commits []*commit
	for _, read := range batch {
		current := read.versions[0]
		if current.Err != nil {
			continue
		}
		change, err := edit(current.Snapshot)
		if err != nil {
			return commits, err
		}
		if c := s.newCommit([]state.Ref{s.layout.ref(kind, current.Place)}, read.versions, []state.Change{change}); c != nil {
			if err := s.checkDurability(current.server, change); err != nil {
				return commits, err
			}
			commits = append(commits, c)
		}
	}
	return commits, nil
}

// editAgain updates a record that changed after its batch was read, unless it has gone.
func (s *Store) editAgain(ctx context.Context, ref state.Ref, edit state.Edit) (applied state.Change, err error) {
	_, err = state.UpdateOne(ctx, s, ref, func(snapshot state.Snapshot) (_ state.Change, err error) {
		applied = state.Change{}
		if snapshot.Data != nil {
			applied, err = edit(snapshot)
		}
		return applied, err
	})
	return applied, err
}

// keyDigests holds a short digest of each key, which takes less memory than the key.
type keyDigests map[[12]byte]struct{}

// scan reads the records of a kind from every master, a batch at a time.
func (s *Store) scan(ctx context.Context, kind state.Kind, read func(key string) *serverCall, visit func([]description) error) error {
	// Keys repeat while a table shrinks or a slot moves, and when a scan starts over.
	seen := keyDigests{}
	// In a cluster, a key can move to a master that has been scanned already. A second pass finds it there.
	for pass := 1; pass == 1 || pass == 2 && s.router.clustered.Load(); pass++ {
		var masters []string
		err := s.retry(ctx, s.maxWait(), func(silence func() time.Duration) (err error) {
			masters, err = s.router.findMasters(silence())
			return err
		})
		if err != nil {
			return err
		}
		for _, master := range masters {
			if err := s.scanMaster(ctx, master, kind, seen, read, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Store) scanMaster(ctx context.Context, master string, kind state.Kind, seen keyDigests,
	read func(key string) *serverCall, visit func([]description) error,
) error {
	var unread []string
	for at := (cursor{master: master}); !at.ended; {
		next, keys, err := s.scanPage(ctx, kind, at)
		if err != nil {
			return err
		}
		for _, key := range keys {
			sum := sha256.Sum256([]byte(key))
			if _, repeated := seen[[12]byte(sum[:])]; !repeated {
				seen[[12]byte(sum[:])] = struct{}{}
				s.router.place(key, master)
				unread = append(unread, key)
			}
		}
		for at = next; len(unread) >= readsAtOnce || at.ended && len(unread) > 0; {
			reads := make([]*serverCall, min(len(unread), readsAtOnce))
			for i := range reads {
				reads[i] = read(unread[i])
			}
			unread = unread[len(reads):]
			batch, err := s.readBatch(ctx, reads)
			if err == nil {
				err = visit(batch)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// cursor is a place in a scan. It means nothing to another server, or to the same one after a restart,
// as each start orders the keys anew. Only an unbroken connection proves that the server is the same.
type cursor struct {
	master   string
	link     *link
	position uint64
	ended    bool
}

// scanPage asks only the cursor's server, even after a failover. After a reconnection, it goes back to the start.
func (s *Store) scanPage(ctx context.Context, kind state.Kind, at cursor) (next cursor, keys []string, err error) {
	r := &serverCall{pinnedTo: at.master, command: []string{"SCAN", strconv.FormatUint(at.position, 10), "MATCH", s.layout.pattern(kind), "COUNT", scanCount}}
	if err := s.exchange(ctx, s.maxWait(), r); err != nil {
		return at, nil, err
	} else if r.err != nil {
		return at, nil, r.err
	}
	page, err := r.reply.AsScanEntry()
	if at.position != 0 && r.link != at.link {
		return cursor{master: at.master}, page.Elements, err
	}
	return cursor{master: at.master, link: r.link, position: page.Cursor, ended: page.Cursor == 0}, page.Elements, err
}

// readBatch leaves out the hashes that hold no record, only leases or receipts.
func (s *Store) readBatch(ctx context.Context, reads []*serverCall) ([]description, error) {
	if err := s.exchange(ctx, s.maxWait(), reads...); err != nil {
		return nil, err
	}
	var batch []description
	for _, r := range reads {
		read, err := descriptionIn(r, r.key)
		if err != nil {
			unreadable := version{Snapshot: newSnapshot(r.key, nil, "")}
			unreadable.Err = err
			batch = append(batch, description{versions: []version{unreadable}})
		} else if read.versions[0].Data != nil {
			batch = append(batch, read)
		}
	}
	return batch, nil
}

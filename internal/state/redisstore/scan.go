package redisstore

import (
	"crypto/sha256"
	"net/url"
	"strconv"
	"strings"
	"time"

	"guard/internal/state"
)

// scanCount is about how many keys are looked at, and so read at most, in a round trip.
const scanCount = "200"

// Each implements state.Records.
func (s *Store) Each(kind state.Kind, visit func(state.Snapshot) error) error {
	return s.scan(kind, func(batch []version) error {
		for _, current := range batch {
			if err := visit(current.Snapshot); err != nil {
				return err
			}
		}
		return nil
	})
}

// UpdateAll implements state.Records. Crashes leave nothing here that does not expire.
func (s *Store) UpdateAll(kind state.Kind, edit state.Edit) error {
	return s.scan(kind, func(batch []version) error {
		commits, editErr := s.editBatch(kind, batch, edit)
		if err := s.send(commits...); err != nil {
			return err
		}
		for _, c := range commits {
			if c.status == statusApplied {
				continue
			}
			current, err := parseVersion(c.request)
			if err == nil && current.Data != nil {
				_, err = s.updateFrom(s.nameIn(kind, current.Place), current, edit)
			}
			if err != nil {
				return err
			}
		}
		return editErr
	})
}

// editBatch returns the commits that were decided before any error.
func (s *Store) editBatch(kind state.Kind, batch []version, edit state.Edit) ([]*commit, error) {
	var commits []*commit
	for _, current := range batch {
		if current.Err != nil {
			continue
		}
		change, err := edit(current.Snapshot)
		if err != nil {
			return commits, err
		}
		if !isZero(change) {
			commits = append(commits, s.newCommit(s.nameIn(kind, current.Place), current, change))
		}
	}
	return commits, nil
}

// nameIn recovers a record's name from its key.
func (s *Store) nameIn(kind state.Kind, key string) string {
	name, _ := url.PathUnescape(strings.TrimSuffix(strings.TrimPrefix(key, s.layout.family(kind)), "}"))
	return name
}

// scan reads the records of a kind from every master, a batch at a time.
func (s *Store) scan(kind state.Kind, visit func([]version) error) error {
	err := s.retry(s.maxWait(), func(silence func() time.Duration) error { return s.router.survey(silence()) })
	if err != nil {
		return err
	}
	// SCAN repeats keys while a table shrinks or a slot moves. A short digest of each is all that is kept.
	seen := map[[12]byte]struct{}{}
	for _, master := range s.router.masters() {
		for cursor, more := uint64(0), true; more; more = cursor != 0 {
			var keys []string
			if cursor, keys, err = s.scanPage(master, kind, cursor); err != nil {
				return err
			}
			var reads []*request
			for _, key := range keys {
				sum := sha256.Sum256([]byte(key))
				if _, repeated := seen[[12]byte(sum[:])]; !repeated {
					seen[[12]byte(sum[:])] = struct{}{}
					reads = append(reads, script(readScript, []string{key}))
				}
			}
			batch, err := s.readBatch(reads)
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

// scanPage stays with one server, as a cursor means nothing to its successor.
func (s *Store) scanPage(master string, kind state.Kind, cursor uint64) (next uint64, keys []string, err error) {
	r := &request{pinnedTo: master, command: []string{"SCAN", strconv.FormatUint(cursor, 10), "MATCH", s.layout.pattern(kind), "COUNT", scanCount}}
	if err := s.exchange(s.maxWait(), r); err != nil {
		return 0, nil, err
	} else if r.err != nil {
		return 0, nil, r.err
	}
	page, err := r.reply.AsScanEntry()
	return page.Cursor, page.Elements, err
}

// readBatch leaves out the hashes that hold no record, only leases or receipts.
func (s *Store) readBatch(reads []*request) ([]version, error) {
	if err := s.exchange(s.maxWait(), reads...); err != nil {
		return nil, err
	}
	var batch []version
	for _, r := range reads {
		current, err := parseVersion(r)
		if err != nil {
			current.Snapshot = state.Snapshot{
				Err:     err,
				Place:   r.key,
				Present: func(state.Run) bool { return false },
				Holders: func() []state.Run { return nil },
			}
		}
		if current.Data != nil || err != nil {
			batch = append(batch, current)
		}
	}
	return batch, nil
}

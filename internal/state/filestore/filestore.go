// Package filestore keeps guard's state in a directory, with no daemon.
//
//	keys/ab/HASH.json         a record, with its logs beside it
//	runs/HASH.ID              a presence
//	review-keys/DAY/HH/MM/    records by the time at which they may be dropped
//	queue/UID/                one user's jobs, presences, due index ("agenda") and expiry index
//
// The locking protocol: a record changes only under an flock on its shard directory, which, unlike
// a lock file, cannot be deleted from under its holder. The new record takes the old one's place
// atomically, so readers need no lock. A run is present while its own file is locked, and the
// kernel drops that lock when the run dies; see liveness.go for the second line of defence.
package filestore

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"sync"
	"time"

	"guard/internal/state"
)

// Store implements state.Store on files.
type Store struct {
	path string
	// Clock is replaced by tests.
	Clock func() time.Time

	mutex sync.Mutex
	// held are the presences of this process, by run id.
	held map[string]*presence
	// watches are the blocked flock calls, by run id. They cannot be cancelled, so they are shared.
	watches map[string]chan struct{}
}

var _ state.Store = (*Store)(nil)

// New returns the store in this directory, which is made when first written to.
func New(path string) *Store {
	return &Store{
		path:    path,
		Clock:   time.Now,
		held:    map[string]*presence{},
		watches: map[string]chan struct{}{},
	}
}

// Close implements state.Store.
func (s *Store) Close() {}

// now drops the monotonic reading, which stands still during suspend.
func (s *Store) now() time.Time { return s.Clock().Round(0).UTC() }

// area opens the part of the directory that holds a kind: keys may be shared, the queue never is.
func (s *Store) area(kind state.Kind, mode openMode) (*dir, error) {
	root, err := openRoot(s.path, mode)
	if err != nil || kind == state.Keys {
		return root, err
	}
	defer root.close()
	queues, err := root.sub(mode, "queue")
	if err != nil {
		return nil, err
	}
	defer queues.close()
	owner := strconv.Itoa(os.Geteuid())
	own, err := queues.private(existing, owner)
	if errors.Is(err, fs.ErrNotExist) && mode == create {
		// A job is only as durable as the way to it.
		if own, err = queues.private(create, owner); err == nil {
			_, _ = queues.sync(), root.sync()
		}
	}
	return own, err
}

// open opens a directory inside an area.
func (s *Store) open(kind state.Kind, mode openMode, names ...string) (*dir, error) {
	area, err := s.area(kind, mode)
	if err != nil {
		return nil, err
	}
	defer area.close()
	return area.sub(mode, names...)
}

// hashLength is that of a record's file name, less its ending.
const hashLength = 32

// hashOf keeps users' text out of paths, and letter case apart on any file system.
func hashOf(ref state.Ref) string {
	sum := sha256.Sum256([]byte(string(ref.Kind) + "\x00" + ref.Name))
	return hex.EncodeToString(sum[:hashLength/2])
}

func shardOf(hash string) string { return hash[:2] }

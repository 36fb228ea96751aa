// Package filestore keeps guard's state in a directory, with no daemon.
//
//	keys/ab/HASH.json         a record, with its logs, tallies and outputs beside it
//	runs/HASH.ID              a presence
//	review-keys/DAY/HH/MM/    the expiry index: records by the time at which they may be dropped
//	reserve/space             room for urgent changes on a full disk
//	pauses/, runs-pauses/, review-pauses/    the same for pauses
//	queue/UID/                the same for one user's jobs, with their due index in agenda/ and their lists in lists/
//
// The locking protocol: a record changes only under an flock on its shard directory, which, unlike
// a lock file, cannot be deleted from under its holder. An update of several records locks all
// their shards or none, and holds none while it waits. The new record takes the old one's place
// atomically, so readers need no lock; see draft.go. A run is present while its own file is locked,
// and the kernel drops that lock when the run dies. Where the run's processes can be seen, they
// decide instead; see liveness.go.
package filestore

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"guard/internal/state"
)

// Store implements state.Store on files.
type Store struct {
	path string
	// Clock is replaced by tests.
	Clock func() time.Time

	lockTimeout time.Duration

	// Watches have threads of their own, so that long ones cannot slow the waits for a shard.
	lockWaits, watches blockedCalls
	watchers           atomic.Int64
	watchTurn          sync.Mutex

	// mutex guards the maps.
	mutex sync.Mutex
	// held are the presences of this process, by file name.
	held map[string]*presence
	// seen are the presences that Watch has found without their lock, or without their guard.
	seen map[string]bool
	// received is how much of each writer's output has been appended.
	received map[writerKey]int64
}

var _ state.Store = (*Store)(nil)

// New returns the store in this directory, which is made when first written to.
func New(path string) *Store {
	return &Store{
		path:        path,
		Clock:       time.Now,
		lockTimeout: lockTimeout,
		lockWaits:   blockedCalls{done: map[string]chan struct{}{}},
		watches:     blockedCalls{done: map[string]chan struct{}{}},
		held:        map[string]*presence{},
		seen:        map[string]bool{},
		received:    map[writerKey]int64{},
	}
}

// Traits implements state.Records.
func (s *Store) Traits() state.Traits { return state.Traits{} }

// Now implements state.Records.
func (s *Store) Now(context.Context) (time.Time, error) { return s.now(), nil }

// Close implements state.Store.
func (s *Store) Close() {}

// now drops the monotonic reading, which stands still during suspend.
func (s *Store) now() time.Time { return s.Clock().Round(0).UTC() }

// isShared tells the kinds that users may share from those of the queue, which is private.
func isShared(kind state.Kind) bool { return kind == state.Keys || kind == state.Pauses }

func (s *Store) areaPath(kind state.Kind) string {
	if isShared(kind) {
		return s.path
	}
	return filepath.Join(s.path, "queue", strconv.Itoa(os.Geteuid()))
}

// area opens the part of the directory that holds a kind.
func (s *Store) area(kind state.Kind, mode openMode) (*dir, error) {
	root, err := openRoot(s.path, mode)
	if err != nil || isShared(kind) {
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
		// A job outlasts a power cut only if the directories above it do.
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

// hashOf names a record's files. A hash keeps users' text out of paths, and tells "a" from "A" on any file system.
func hashOf(ref state.Ref) string {
	sum := sha256.Sum256([]byte(string(ref.Kind) + "\x00" + ref.Name))
	return hex.EncodeToString(sum[:hashLength/2])
}

func shardOf(hash string) string { return hash[:2] }

// shardPath is the place of a record's shard inside its area.
func shardPath(kind state.Kind, hash string) string { return string(kind) + "/" + shardOf(hash) }

func (s *Store) openShard(kind state.Kind, hash string, mode openMode) (*dir, error) {
	return s.open(kind, mode, string(kind), shardOf(hash))
}

package backend

import (
	"os"

	"guard/internal/state"
	"guard/internal/state/filestore"
)

// OpenWorkerLog opens the log of a background worker, which only a state directory has.
func OpenWorkerLog(stateDir string) (*os.File, error) { return filestore.New(stateDir).OpenWorkerLog() }

// ClaimQueue has DueAndUnclaimed find nothing until release is called or this process ends. A worker that takes every job calls it.
func ClaimQueue(store state.Store) (release func()) {
	if files, isLocal := store.(*filestore.Store); isLocal {
		return files.ClaimQueue()
	}
	return func() {}
}

// DueAndUnclaimed lists the first few due jobs, unless a worker claims the queue. It is cheap enough for every call.
// On Redis it lists none, as no call starts a worker there.
func DueAndUnclaimed(store state.Store) []state.DueJob {
	if files, isLocal := store.(*filestore.Store); isLocal {
		return files.DueAndUnclaimed()
	}
	return nil
}

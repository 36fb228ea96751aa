package backend

import (
	"os"

	"guard/internal/state/filestore"
)

// OpenWorkerLog opens the log of a background worker, which only a state directory has.
func OpenWorkerLog(stateDir string) (*os.File, error) { return filestore.New(stateDir).OpenWorkerLog() }

package state

import (
	"cmp"
	"context"
	"time"
)

// DueJob is a job's place in the due index.
type DueJob struct {
	Job string
	// Due is whole milliseconds.
	Due time.Time
}

// Compare orders entries by due time, then by id.
func (e DueJob) Compare(other DueJob) int {
	return cmp.Or(e.Due.Compare(other.Due), cmp.Compare(e.Job, other.Job))
}

// DueIndex lists unfinished jobs by due time.
type DueIndex interface {
	// Due lists the entries whose time has come, soonest first. It also tells how long to sleep
	// before asking again: no longer than until the next entry, and Forever if there is none.
	Due(ctx context.Context) (entries []DueJob, sleep time.Duration, err error)
	// Any gives one entry, due or not, and a zero one if there is none. A crash can leave an entry
	// with no job, and a worker must not stay for that.
	Any(ctx context.Context) (DueJob, error)
}

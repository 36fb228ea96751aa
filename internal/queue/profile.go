package queue

import (
	"cmp"

	"guard/internal/pid"
)

// WorkerProfile is what a worker keeps with its presence, for schedulers to see.
type WorkerProfile struct {
	Guard    pid.Identity `json:"guard"`
	PoolSize int          `json:"pool_size,omitempty"`
	// Background marks one that a scheduler started.
	Background bool            `json:"background,omitempty"`
	Context    *ProcessContext `json:"context,omitempty"`

	// isStopped is as it was when the list was read.
	isStopped bool
}

// NewProfile describes this process as a worker.
func NewProfile(poolSize int, background bool) WorkerProfile {
	return WorkerProfile{Guard: pid.Self(), PoolSize: poolSize, Background: background, Context: ownContext()}
}

// CanRun reports whether the worker takes the job. One started by hand takes it in any context, as someone chose it for that.
func (w WorkerProfile) CanRun(job *Job) bool {
	return !w.Background || w.Context.canGive(job.Context)
}

// PoolSizeFor is how many jobs may run, with this one, for the worker to start it.
func (w WorkerProfile) PoolSizeFor(job *Job) int {
	if w.Background {
		return cmp.Or(job.Spec.Workers, w.PoolSize)
	}
	return w.PoolSize
}

package queue

import (
	"cmp"

	"guard/internal/pid"
	"guard/internal/systemd"
)

// WorkerProfile is what a worker keeps with its presence, for schedulers to see.
type WorkerProfile struct {
	Guard    pid.Identity `json:"guard"`
	PoolSize int          `json:"pool_size,omitempty"`
	// Background marks one that a scheduler started.
	Background bool            `json:"background,omitempty"`
	Context    *ProcessContext `json:"context,omitempty"`
	// EndsAtLogout marks one under the systemd manager of a user who does not linger. No scheduler relies on it.
	EndsAtLogout bool `json:"ends_at_logout,omitempty"`

	// isStopped is as it was when the list was read.
	isStopped bool
}

// NewProfile describes this process as a worker.
func NewProfile(poolSize int, background bool) WorkerProfile {
	return WorkerProfile{Guard: pid.Self(), PoolSize: poolSize, Background: background, Context: ownContext(), EndsAtLogout: systemd.Own().EndsAtLogout()}
}

// CanRun reports whether the worker takes the job. One started by hand takes it in any context, as someone chose it for that.
func (w WorkerProfile) CanRun(job *Job) bool {
	if w.Background && w.EndsAtLogout {
		// guard-resume.service started it for the jobs of earlier boots. The others have workers that last.
		return !w.Context.isComparable(job.Context)
	}
	return !w.Background || w.Context.canGive(job.Context)
}

// PoolSizeFor is how many jobs may run, with this one, for the worker to start it.
func (w WorkerProfile) PoolSizeFor(job *Job) int {
	if w.Background {
		return cmp.Or(job.Spec.Workers, w.PoolSize)
	}
	return w.PoolSize
}

package queue

import (
	"math"
	"time"

	"guard/internal/pid"
	"guard/internal/systemd"
)

// WorkerProfile is what a worker keeps with its presence, for schedulers to see.
type WorkerProfile struct {
	Guard pid.Identity `json:"guard"`
	// PoolSize is its --workers, or zero if it was given none.
	PoolSize int `json:"pool_size,omitempty"`
	// Background marks one that a scheduler started.
	Background bool            `json:"background,omitempty"`
	Context    *ProcessContext `json:"context,omitempty"`
	SecretID   string          `json:"secret_id,omitempty"`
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

// With no --workers, a worker runs a few jobs at once, so that a batch does not swamp the machine.
// A job that was given a time, or a --concurrency of its own, has said what it needs, and has a wider pool.
const (
	DefaultPoolSize = 4
	WidePoolSize    = 64
)

// UnlimitedPool is the Workers of a job that passes a full pool.
const UnlimitedPool = math.MaxInt32

// PoolSizeFor is how many jobs may run, with this one, for the worker to start it.
func (w WorkerProfile) PoolSizeFor(job *Job) int {
	spec := job.Spec
	switch {
	case spec.Workers != 0 && (w.Background || w.PoolSize == 0):
		return spec.Workers
	case w.PoolSize != 0:
		return w.PoolSize
	case spec.DueAt.Sub(spec.CreatedAt) > time.Millisecond || spec.Call.Policy.Concurrency != 1:
		return WidePoolSize
	}
	return DefaultPoolSize
}

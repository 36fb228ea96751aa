package queue

import (
	"context"
	"os"
	"sync"
	"time"

	"guard/internal/keys"
	"guard/internal/pid"
	"guard/internal/proc"
	"guard/internal/state/backend"
)

// ReviveStranded starts a worker if a due job has none, as after a reboot or a kill, and if that worker will outlive this call.
// It is silent, since the call is about something else; a job that stays stranded makes its key overdue.
func (q Queue) ReviveStranded(ctx context.Context) {
	due := backend.DueAndUnclaimed(q.Store)
	// Below guard as process 1, the container ends with this call.
	if len(due) == 0 || os.Getppid() == 1 && proc.IsGuard(pid.Arguments(1)) {
		return
	}
	workers, err := q.workers(ctx)
	if err != nil {
		return
	}
	for _, entry := range due {
		job, err := q.Get(ctx, entry.Job)
		if err != nil || job.NoWorker || job.IsUnderWay() || len(workers.able(job)) > 0 {
			continue
		}
		if scope, err := q.placeWorker(job); err == nil {
			_ = q.startBackgroundWorker(job, scope)
			return
		}
	}
}

// KeepReviving is ReviveStranded for a call that waits, during which jobs come due and workers may die. It returns at once.
func (q Queue) KeepReviving(ctx context.Context) {
	q.ReviveStranded(ctx)
	go func() {
		for keys.Sleep(ctx, time.Second/2) {
			q.ReviveStranded(ctx)
		}
	}()
}

// StrandedTest returns a test for a job that is due, or has failed unrecorded, and has no worker. It reads the list of workers at most once.
func (q Queue) StrandedTest(ctx context.Context) func(job *Job, now time.Time) bool {
	workers := sync.OnceValues(func() (workerList, error) { return q.workers(ctx) })
	return func(job *Job, now time.Time) bool {
		if !job.NeedsRunner(now) && (!job.OwesRow || !job.HasFailed() || job.hasRunner) {
			return false
		}
		live, err := workers()
		return err == nil && len(live.able(job)) == 0
	}
}

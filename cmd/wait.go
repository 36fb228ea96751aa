package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"guard/internal/queue"
)

func (a *app) waitCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "wait ID...",
		Short: "Wait for jobs to end, and exit with their status",
		Long: `The status is that of the first job named that did not succeed. A job that was
cancelled or expired before it ran gives 75, and one that was interrupted gives 125.`,
		Example:           `  guard wait "$(guard schedule --in 5s -- ./report.sh)"`,
		Args:              takes(1, -1),
		ValidArgsFunction: a.completeJobs(func(state queue.State) bool { return !state.Ended() }),
		RunE: func(_ *cobra.Command, args []string) error {
			jobs, found, err := a.findJobs(args)
			if err != nil {
				return err
			}
			status := 0
			for _, job := range found {
				if job.State == queue.Pending {
					warnIfStranded(jobs, job)
				}
				if job, err = awaitEnd(jobs, job); err != nil {
					return err
				}
				if job.Note != "" || job.State == queue.Cancelled {
					say(describeEnd(job))
				}
				status = cmp.Or(status, job.Status())
			}
			return exit{status: status}
		},
	}
}

// awaitEnd takes a deferred job that vanishes for cancelled, since one that is replaced leaves no record.
func awaitEnd(jobs queue.Queue, job *queue.Job) (*queue.Job, error) {
	ended, err := jobs.Wait(context.Background(), job.Order.ID)
	switch {
	case !errors.Is(err, queue.ErrNoJob):
		return ended, err
	case job.Order.Deferred:
		return &queue.Job{Order: job.Order, State: queue.Cancelled, Note: "replaced by a later call"}, nil
	}
	return nil, fmt.Errorf("%w: %s was removed during the wait, as by guard prune", err, job.Order.ID)
}

// warnIfStranded warns, a little later, if the job is still pending and nothing is there to run it.
func warnIfStranded(jobs queue.Queue, job *queue.Job) {
	time.AfterFunc(2*time.Second, func() {
		if now, err := jobs.Get(job.Order.ID); err == nil && now.State == queue.Pending {
			warnIfNoWorker(jobs, "job "+job.Order.ID+" is pending")
		}
	})
}

func describeEnd(job *queue.Job) string {
	description := fmt.Sprintf("job %s ended as %s", job.Order.ID, job.State)
	if job.Note != "" {
		description += ": " + job.Note
	}
	return description
}

package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"guard/internal/queue"
	"guard/internal/report"
)

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel ID...",
		Short: "Withdraw pending jobs, and stop running ones",
		Long: `A running job gets TERM, then KILL after its --kill-after, and cancel returns when it
has gone. The status is 1 if a job is unknown, or had already ended in another way.`,
		Example:           "  guard cancel 7f3k2a",
		Args:              takes(1, -1),
		ValidArgsFunction: a.completeJobs(func(state queue.State) bool { return !state.Ended() }),
		RunE:              a.onStore(cancel),
	}
}

// cancel carries on past a wrong id, as rm does.
func cancel(ctx context.Context, jobs queue.Queue, args []string) error {
	status := 0
	var found []*queue.Job
	for _, argument := range args {
		if job, err := findJob(ctx, jobs, argument); err != nil {
			status = max(status, exitStatus(err))
		} else {
			found = append(found, job)
		}
	}
	for job, err := range jobs.CancelAll(ctx, found) {
		if err != nil {
			status = max(status, exitStatus(err))
		} else if job.State != queue.Cancelled {
			report.Say("too late to cancel: " + report.JobEnd(job))
			status = max(status, statusNo)
		}
	}
	return exit{status: status}
}

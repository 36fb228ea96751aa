package cmd

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"guard/internal/queue"
	"guard/internal/report"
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
		RunE:              a.onStore(wait),
	}
}

func wait(ctx context.Context, jobs queue.Queue, args []string) (err error) {
	// A wrong id is reported before any wait.
	found := make([]*queue.Job, len(args))
	for i, argument := range args {
		if found[i], err = findJob(ctx, jobs, argument); err != nil {
			return err
		}
	}
	status := 0
	for _, job := range found {
		if job, err = jobs.Wait(ctx, job.Spec); err != nil {
			return err
		}
		if job.Note != "" || job.State == queue.Cancelled {
			report.Say(report.JobEnd(job))
		}
		status = cmp.Or(status, job.Status())
	}
	return exit{status: status}
}

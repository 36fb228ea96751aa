package cmd

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"guard/internal/output"
	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	command := &cobra.Command{
		Use:   "logs [-f] ID",
		Short: "Print a job's output",
		Long:  "Stdout and stderr share one log, in order. Redis keeps only its last MiB.",
		Example: `  guard logs 7f3k2a
  guard logs -f "$(guard schedule --in 5s -- ./report.sh)"`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeJobs(func(queue.State) bool { return true }),
		RunE: a.onStore(func(ctx context.Context, jobs queue.Queue, args []string) error {
			job, err := findJob(ctx, jobs, args[0])
			if err != nil {
				return err
			}
			log := output.Reader{Store: jobs.Store, Output: job.Log(), Skipped: func(count int64) {
				report.Say(fmt.Sprintf("%d bytes of output were not kept", count))
			}}
			if !follow {
				return log.Copy(ctx, os.Stdout)
			}
			return log.Follow(ctx, os.Stdout, func() error {
				_, err := jobs.Wait(ctx, job.Spec)
				return err
			})
		}),
	}
	addFlags(command.Flags(), settings.Switch("follow,f", &follow, "Keep printing until the job ends"))
	return command
}

package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) jobsCommand() *cobra.Command {
	var all, asJSON bool
	command := &cobra.Command{
		Use:   "jobs [--all] [--json]",
		Short: "List pending and running jobs, soonest first",
		Long:  "Warns when jobs are pending and no worker runs. Ended jobs are kept for 30 days.",
		Example: `  guard jobs
  guard jobs --all --json`,
		Args: takes(0, 0),
		RunE: a.onStore(func(ctx context.Context, jobs queue.Queue, _ []string) error {
			listed, err := jobs.List(ctx, all)
			if err != nil {
				return err
			}
			return report.Jobs(listed, asJSON)
		}),
	}
	addFlags(command.Flags(), settings.Switch("all", &all, "Include ended jobs"), jsonOption(&asJSON))
	return command
}

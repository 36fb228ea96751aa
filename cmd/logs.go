package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"guard/internal/inspect"
	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) logsCommand() *cobra.Command {
	var named targets
	request := inspect.LogRequest{Say: report.Say}
	command := &cobra.Command{
		Use:   "logs [-f] [--failed] TARGET",
		Short: "Print the output of a job, or of a run with --log",
		Long: `A TARGET is the id of a job or a run, or else a key, which stands for its run under way or its latest.
Stdout and stderr share one log. Of a run, and on Redis of a job, the last MiB is kept.`,
		Example: `  guard logs --failed backup
  guard logs -f "$(guard schedule --in 5s -- ./report.sh)"`,
		Args:              named.count(1, 1),
		ValidArgsFunction: a.completeTargets(func(queue.State) bool { return true }),
		RunE: a.onStore(func(ctx context.Context, jobs queue.Queue, args []string) error {
			found, errs := named.resolve(ctx, jobs, args)
			if len(errs) > 0 {
				return errs[0]
			}
			if request.Follow {
				jobs.KeepReviving(ctx)
			}
			return a.targetsIn(jobs).PrintLog(ctx, found[0], request)
		}),
	}
	addFlags(command.Flags(), named.option(),
		settings.Switch("follow,f", &request.Follow, "Keep printing until it ends"),
		settings.Switch("failed", &request.Failed, "For a key, take its latest failed run"))
	return command
}

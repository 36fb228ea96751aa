package cmd

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"guard/internal/inspect"
	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
	"guard/internal/text"
)

func (a *app) jobsCommand() *cobra.Command {
	var selection queue.Selection
	var asJSON bool
	command := &cobra.Command{
		Use:   "jobs [KEY] [--all | --failed] [--json]",
		Short: "List pending and running jobs, soonest first",
		Long: `Says why each due job has not started, and warns when jobs are pending and no worker runs.
Ended jobs are kept for 30 days.`,
		Example: `  guard jobs
  guard jobs backup
  guard jobs --all --json`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeOneKey,
		RunE: a.onStore(func(ctx context.Context, jobs queue.Queue, args []string) (err error) {
			var key string
			if len(args) > 0 {
				if key, err = settings.ParseKey(args[0]); err != nil {
					return settings.BadValue("key", args[0], err, "backup")
				}
			}
			if selection.Key = key; text.IsPattern(key) {
				named, err := inspect.Select(ctx, a.overview(jobs), key)
				if err != nil {
					return err
				}
				selection.Key, selection.Matches = named.Key, named.Has
			}
			listed, err := jobs.List(ctx, selection)
			if err != nil {
				return err
			}
			// A key may have no jobs, but a server's address was meant for --redis.
			if len(listed) == 0 && strings.Contains(key, "://") && strings.ContainsAny(key, "@?") {
				return fmt.Errorf("%w: %q; a server goes after --redis", keys.ErrNoKey, settings.Shorten(key))
			}
			return report.Jobs(listed, asJSON)
		}),
	}
	addFlags(command.Flags(), settings.Switch("all", &selection.Ended, "Include ended jobs"),
		settings.Switch("failed", &selection.Failed, "List only the failed jobs that have not been run again"), jsonOption(&asJSON))
	return command
}

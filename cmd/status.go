package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/report"
)

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	showKey := func(ctx context.Context, store keys.Keys, key string) error {
		v, err := store.Status(ctx, key)
		if err != nil {
			return err
		}
		history, err := store.History(ctx, key)
		if err != nil && !asJSON {
			report.Warn(err)
		}
		return report.Status(v, history, asJSON)
	}
	command := &cobra.Command{
		Use:   "status [KEY] [--json]",
		Short: "Show whether a key would run now and, if not, why and when",
		Long:  "Judges by the rules of the key's latest call. It never waits for a run, and changes nothing.",
		Example: `  guard status
  guard status backup
  guard status backup --json`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeOneKey,
		RunE: a.onStore(func(ctx context.Context, jobs queue.Queue, args []string) error {
			if len(args) == 0 {
				return report.Statuses(allKeys(ctx, jobs.Keys()), asJSON)
			}
			return onKey(showKey)(ctx, jobs, args)
		}),
	}
	addFlags(command.Flags(), jsonOption(&asJSON))
	return command
}

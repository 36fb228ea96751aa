package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"guard/internal/keys"
	"guard/internal/report"
)

func (a *app) historyCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "history KEY [--json]",
		Short: "List a key's runs and refusals, oldest first",
		Long:  "At least the last 1,000 runs are kept, and as many rows of refusals. Like refusals with no run between them are one row.",
		Example: `  guard history backup
  guard history backup --json`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeOneKey,
		RunE: a.onStore(onKey(func(ctx context.Context, store keys.Keys, key string) error {
			entries, err := store.History(ctx, key)
			if err != nil {
				return err
			}
			return report.History(entries, asJSON)
		})),
	}
	addFlags(command.Flags(), jsonOption(&asJSON))
	return command
}

package cmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"guard/internal/inspect"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) statusCommand() *cobra.Command {
	var asJSON, failed bool
	command := &cobra.Command{
		Use:   "status [KEY] [--failed] [--json]",
		Short: "Show each key's health, and whether it would run now",
		Long: `A key is ok, running, failing, overdue or paused. With a KEY, status adds its rules, who runs and
who waits, pending jobs, recent durations, and the end of the last failed log. With a pattern, it lists
the keys that fit, and counts them by health.
It judges by the rules of the key's latest call, never waits for a run, and changes nothing.`,
		Example: `  guard status
  guard status 'item:*' --failed
  guard status backup --json`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeOneKey,
		RunE: a.onStore(a.onSelection(func(ctx context.Context, selection inspect.Selection) error {
			switch {
			case selection.Key == "":
				return report.StatusList{OnlyFailed: failed, WithCounts: selection.Pattern != "", AsJSON: asJSON}.Print(keysOf(ctx, selection))
			case failed:
				return errors.New("--failed picks among keys, so it takes no KEY but a pattern; guard check KEY tells whether one is failing")
			}
			return showKey(ctx, selection.Overview, selection.Key, asJSON)
		})),
	}
	addFlags(command.Flags(), jsonOption(&asJSON), settings.Switch("failed", &failed, "List only the keys that are failing or overdue"))
	return command
}

func showKey(ctx context.Context, overview inspect.Overview, key string, asJSON bool) error {
	if asJSON {
		detail, err := overview.Key(ctx, key)
		if err != nil {
			return err
		}
		return report.StatusJSON(detail.KeyStatus)
	}
	detail, err := overview.KeyInFull(ctx, key)
	if err != nil {
		return err
	}
	return report.Status(detail)
}

package cmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) statusCommand() *cobra.Command {
	var asJSON, failed bool
	command := &cobra.Command{
		Use:   "status [KEY | --failed] [--json]",
		Short: "Show each key's health, and whether it would run now",
		Long: `A key is ok, running, failing, overdue or paused. With a KEY, status adds its rules, who runs and
who waits, pending jobs, recent durations, and the end of the last failed log.
It judges by the rules of the key's latest call, never waits for a run, and changes nothing.`,
		Example: `  guard status
  guard status --failed
  guard status backup --json`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeOneKey,
		RunE: a.onStore(func(ctx context.Context, jobs queue.Queue, args []string) error {
			overview := a.overview(jobs)
			switch {
			case failed && len(args) > 0:
				return errors.New("--failed picks among all keys, so it takes no KEY; guard check KEY tells whether one is failing")
			case failed:
				return report.Statuses(allKeys(ctx, overview).NeedingAttention(), asJSON)
			case len(args) == 0:
				return report.Statuses(allKeys(ctx, overview), asJSON)
			}
			return onKey(func(ctx context.Context, _ keys.Keys, key string) error {
				return showKey(ctx, overview, key, asJSON)
			})(ctx, jobs, args)
		}),
	}
	addFlags(command.Flags(), jsonOption(&asJSON), settings.Switch("failed", &failed, "List only the keys that are failing or overdue"))
	return command
}

func showKey(ctx context.Context, overview queue.Overview, key string, asJSON bool) error {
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

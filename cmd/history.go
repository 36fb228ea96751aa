package cmd

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) historyCommand() *cobra.Command {
	var asJSON bool
	var filter keys.Filter
	command := &cobra.Command{
		Use:   "history [KEY] [--since DUR] [--failed] [-n N] [--json]",
		Short: "List runs and refusals, oldest first",
		Long: `With no KEY, all keys are listed together. Each keeps at least its last 1,000 runs, and as many rows
of refusals. Like refusals with no run between them are one row.`,
		Example: `  guard history backup -n 10
  guard history --since 1d --failed`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeOneKey,
		RunE: a.onStore(func(ctx context.Context, jobs queue.Queue, args []string) (err error) {
			history := report.History{OfAllKeys: len(args) == 0, CommandOf: func(entry keys.Row) string {
				return queue.Overview{Queue: jobs}.CommandOf(ctx, entry)
			}}
			if history.OfAllKeys {
				history.Entries, err = jobs.Keys().HistoryOfAll(ctx, filter)
			} else {
				err = onKey(func(ctx context.Context, store keys.Keys, key string) error {
					entries, err := store.History(ctx, key, filter)
					history.Entries = slices.Values(entries)
					return a.unlessKnown(ctx, jobs, key, err)
				})(ctx, jobs, args)
			}
			if err != nil {
				return err
			}
			return history.Print(asJSON)
		}),
	}
	addFlags(command.Flags(), jsonOption(&asJSON),
		settings.Value("since", &filter.Since, settings.Duration(time.Nanosecond), "Only what ended within DUR"),
		settings.Switch("failed", &filter.Failed, "Only runs that failed, timed out or could not start"),
		settings.Value("last,n", &filter.Last, settings.Count(1, math.MaxInt32/2), "Only the newest N"))
	return command
}

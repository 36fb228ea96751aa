package cmd

import (
	"cmp"
	"context"
	"errors"
	"math"
	"runtime/debug"

	"github.com/spf13/cobra"

	"guard/internal/inspect"
	"guard/internal/keys"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) historyCommand() *cobra.Command {
	var asJSON, asTimeline bool
	var filter inspect.Filter
	command := &cobra.Command{
		Use:   "history [KEY] [--since T] [--until T] [--failed] [-n N] [--json | --timeline]",
		Short: "List runs and refusals, oldest first",
		Long: `KEY may be a pattern, such as 'item:*'. With none, all keys are listed together. Each keeps at least its last
1,000 runs, and as many rows of refusals. Like refusals with no run between them are one row.`,
		Example: `  guard history backup -n 10
  guard history --since 1d --failed
  guard history --since 02:00 --until 04:00
  guard history --timeline`,
		Args:              takes(0, 1),
		ValidArgsFunction: a.completeOneKey,
		RunE: a.onStore(a.onSelection(func(ctx context.Context, selection inspect.Selection) error {
			if asTimeline && asJSON {
				return errors.New("--timeline is a picture, and --json is data; give one of them")
			} else if asTimeline {
				return showTimeline(ctx, selection, filter)
			}
			// All entries stay in memory to be sorted, and by default the heap would grow to twice their size.
			debug.SetGCPercent(50)
			entries, err := selection.History(ctx, filter)
			if err != nil {
				return err
			}
			commandOf := func(entry keys.Row) string { return selection.Overview.CommandOf(ctx, entry) }
			return report.History{Entries: entries, WithKeys: selection.Key == "", CommandOf: commandOf}.Print(asJSON)
		})),
	}
	addFlags(command.Flags(), jsonOption(&asJSON),
		settings.Value("since", &filter.Since, settings.Past(), "Leave out what ended before T: 12h, 02:00, 'yesterday 22:00'"),
		settings.Value("until", &filter.Until, settings.Past(), "Leave out what started after T"),
		settings.Switch("failed", &filter.Failed, "Only runs that failed, timed out or could not start"),
		settings.Value("last,n", &filter.Last, settings.Count(1, math.MaxInt32/2), "Only the newest N; with --timeline, N keys"),
		settings.Switch("timeline", &asTimeline, "Draw each key's runs, by default of the last 24 hours"))
	return command
}

func showTimeline(ctx context.Context, selection inspect.Selection, filter inspect.Filter) error {
	filter.Last = cmp.Or(filter.Last, report.TimelineRoom())
	timeline, err := selection.Timeline(ctx, filter)
	if err != nil {
		return err
	}
	return report.Timeline(timeline)
}

package cmd

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"guard/internal/inspect"
	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) checkCommand() *cobra.Command {
	var within time.Duration
	command := &cobra.Command{
		Use:   "check [KEY [--success-within DUR]]",
		Short: "Exit 1 if a key is failing or overdue, and 0 if none is",
		Long: `With no KEY or a pattern, it prints a line for each key that is failing or overdue, paused or not.
With a KEY, it prints one line either way. --success-within asks only whether the key succeeded that recently.
The status is 125 if guard cannot tell.`,
		Example: `  guard check
  guard check backup --success-within 26h`,
		Args: func(command *cobra.Command, args []string) error {
			if within > 0 {
				return takes(1, 1)(command, args)
			}
			return takes(0, 1)(command, args)
		},
		ValidArgsFunction: a.completeOneKey,
		RunE: a.onStore(func(ctx context.Context, jobs queue.Queue, args []string) error {
			for _, key := range args {
				if err := a.settings.CheckKey(strings.TrimSpace(key)); err != nil {
					return err
				}
			}
			var doubt error
			jobs = failOnWarning(jobs, &doubt, "cannot tell whether every key is healthy")
			return a.onSelection(func(ctx context.Context, selection inspect.Selection) error {
				if selection.Key != "" {
					return checkKey(ctx, selection, within)
				}
				ok, err := report.CheckAll(keysOf(ctx, selection), within)
				if errors.Is(err, keys.ErrNoKey) {
					err = report.Line(report.CheckUnknown(selection.Pattern))
					ok = false
				}
				if err == nil && !ok {
					return exit{status: statusNo}
				}
				return cmp.Or(err, doubt)
			})(ctx, jobs, args)
		}),
	}
	addFlags(command.Flags(), settings.Value("success-within", &within, settings.Duration(time.Nanosecond), "How long ago the last success may have ended"))
	return command
}

func checkKey(ctx context.Context, selection inspect.Selection, within time.Duration) error {
	line, ok := report.CheckUnknown(selection.Key), false
	detail, err := selection.Overview.Key(ctx, selection.Key)
	if err == nil {
		line, ok = report.Check(detail.Status, within)
	} else if !errors.Is(err, keys.ErrNoKey) {
		return err
	}
	if err := report.Line(line); err != nil || ok {
		return err
	}
	return exit{status: statusNo}
}

package cmd

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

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
		Long: `With no KEY, it prints a line for each key that is failing or overdue, paused or not, and otherwise nothing.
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
			if len(args) == 0 {
				return a.checkAll(ctx, jobs)
			}
			return onKey(func(ctx context.Context, _ keys.Keys, key string) error {
				if err := a.settings.CheckKey(key); err != nil {
					return err
				}
				return checkKey(ctx, a.overview(jobs), key, within)
			})(ctx, jobs, args)
		}),
	}
	addFlags(command.Flags(), settings.Value("success-within", &within, settings.Duration(time.Nanosecond), "How long ago the last success may have ended"))
	return command
}

func (a *app) checkAll(ctx context.Context, jobs queue.Queue) error {
	var doubt error
	jobs = failOnWarning(jobs, &doubt, "cannot tell whether every key is healthy")
	ok, err := report.CheckAll(allKeys(ctx, a.overview(jobs)))
	if err != nil {
		return err
	} else if !ok {
		return exit{status: statusNo}
	}
	return doubt
}

func checkKey(ctx context.Context, overview queue.Overview, key string, within time.Duration) error {
	line, ok := report.CheckUnknown(key), false
	detail, err := overview.Key(ctx, key)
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

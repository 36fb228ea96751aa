package cmd

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"guard/internal/keys"
	"guard/internal/report"
	"guard/internal/settings"
	"guard/internal/timespec"
)

func (a *app) pauseCommand() *cobra.Command {
	var span time.Duration
	command := &cobra.Command{
		Use:   "pause KEY [--for DUR]",
		Short: "Refuse new runs of a key for a while",
		Long:  "A run under way goes on. A key may be paused before its first run.",
		Example: `  guard pause backup --for 2h
  guard pause backup`,
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeOneKey,
		RunE: a.onStore(onKey(func(ctx context.Context, store keys.Keys, key string) error {
			isNew, err := store.Pause(ctx, key, span)
			if err != nil {
				return err
			}
			if isNew {
				report.Warn(fmt.Errorf("key %q has not run before; check its spelling with guard status", key))
			}
			if span > 0 {
				return report.Line(fmt.Sprintf("key %q is paused for %s", key, timespec.FormatDuration(span)))
			}
			return report.Line(fmt.Sprintf("key %q is paused until guard resume", key))
		})),
	}
	addFlags(command.Flags(), settings.Value("for", &span, settings.Duration(time.Nanosecond), "Resume by itself after DUR"))
	return command
}

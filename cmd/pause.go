package cmd

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"guard/internal/guard"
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
		RunE: func(_ *cobra.Command, args []string) error {
			return a.withKey(args[0], func(keys guard.Keys, key string) error {
				isNew, err := keys.Pause(key, span)
				if err != nil {
					return err
				}
				if isNew {
					warn(fmt.Errorf("key %q has not run before; check its spelling with guard status", key))
				}
				if span > 0 {
					return printLine(fmt.Sprintf("key %q is paused for %s", key, timespec.FormatDuration(span)))
				}
				return printLine(fmt.Sprintf("key %q is paused until guard resume", key))
			})
		},
	}
	option(flagGroup{command.Flags(), "Flags"}, "for", &span, durationKind(time.Nanosecond), "Resume by itself after DUR")
	return command
}

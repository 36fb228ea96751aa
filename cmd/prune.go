package cmd

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"guard/internal/queue"
)

func (a *app) pruneCommand() *cobra.Command {
	var idle time.Duration
	command := &cobra.Command{
		Use:   "prune [--idle DUR]",
		Short: "Drop idle keys and ended jobs, with their history and logs",
		Long: `A key stays while it is held, awaited or paused, or while a rule still needs it.
Guard also cleans up by itself, so this is never required.`,
		Example: `  guard prune --idle 7d
  guard prune`,
		Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			keys, err := a.openKeys()
			if err != nil {
				return err
			}
			droppedKeys, keysErr := keys.Prune(idle)
			droppedJobs, jobsErr := queue.Queue{Store: keys.Store, Warn: warn}.Prune(idle)
			if err := cmp.Or(keysErr, jobsErr); err != nil {
				return err
			}
			return printLine("dropped " + counted(droppedKeys, "key") + " and " + counted(droppedJobs, "job"))
		},
	}
	option(flagGroup{command.Flags(), "Flags"}, "idle", &idle, durationKind(0), "Drop only what has been idle this long (default 0)")
	return command
}

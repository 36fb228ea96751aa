package cmd

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) pruneCommand() *cobra.Command {
	var idle time.Duration
	var dryRun bool
	command := &cobra.Command{
		Use:   "prune [--idle DUR] [--dry-run]",
		Short: "Drop idle keys and ended jobs, with their history and logs",
		Long: `A key stays while it is held, awaited or paused, or while a rule still needs it.
Guard also cleans up by itself, so this is never required.`,
		Example: `  guard prune --idle 7d
  guard prune`,
		Args: takes(0, 0),
		RunE: a.onStore(func(ctx context.Context, jobs queue.Queue, _ []string) error {
			if dryRun {
				return listPrunable(ctx, jobs, idle)
			}
			droppedKeys, keysErr := jobs.Keys().Prune(ctx, idle)
			droppedJobs, jobsErr := jobs.Prune(ctx, idle)
			if err := cmp.Or(keysErr, jobsErr); err != nil {
				return err
			}
			return report.Line("dropped " + report.Counted(droppedKeys, "key") + " and " + report.Counted(droppedJobs, "job"))
		}),
	}
	addFlags(command.Flags(), settings.Value("idle", &idle, settings.Duration(0), "Drop only what has been idle this long (default 0)"),
		settings.Switch("dry-run", &dryRun, "List what would go, and change nothing"))
	return command
}

func listPrunable(ctx context.Context, jobs queue.Queue, idle time.Duration) error {
	var keyCount, jobCount int
	keysErr := jobs.Keys().Prunable(ctx, idle, func(key string) error {
		keyCount++
		return report.Line(fmt.Sprintf("key %q", key))
	})
	jobsErr := jobs.Prunable(ctx, idle, func(job *queue.Job) error {
		jobCount++
		return report.Line(fmt.Sprintf("job %s (%s, key %q)", job.Spec.ID, job.State(), job.Spec.Call.Key))
	})
	if err := cmp.Or(keysErr, jobsErr); err != nil {
		return err
	}
	return report.Line("would drop " + report.Counted(keyCount, "key") + " and " + report.Counted(jobCount, "job"))
}

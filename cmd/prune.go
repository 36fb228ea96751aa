package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"guard/internal/inspect"
	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) pruneCommand() *cobra.Command {
	var idle time.Duration
	var dryRun bool
	command := &cobra.Command{
		Use:   "prune [KEY...] [--idle DUR] [--dry-run]",
		Short: "Forget keys and ended jobs, with their history and logs",
		Long: `With a KEY or a pattern, it forgets those keys whatever their rules remember. That retires a job. The status
is 1 for a key that is unknown, or has a run, a waiter, a pending job or a pause.
With neither, it drops only what is past its retention, as guard also does by itself.`,
		Example: `  guard prune old-backup 'item:*'
  guard prune --idle 7d`,
		ValidArgsFunction: a.completeKeys,
	}
	command.RunE = a.onStore(func(ctx context.Context, jobs queue.Queue, args []string) error {
		named, err := a.namedKeys(ctx, jobs, args)
		if err != nil {
			return err
		}
		var pruning keys.Pruning
		if len(args) > 0 {
			pruning.Matches = func(key string) bool { return named[key] }
		}
		verb := "dropped "
		if dryRun {
			pruning.DryRun, verb = report.Line, "would drop "
		}
		if command.Flags().Changed("idle") || len(args) > 0 {
			pruning.Idle = &idle
		}
		var keyCount, status int
		if len(args) > 0 && !command.Flags().Changed("idle") {
			keyCount, status = a.forget(ctx, jobs, named, dryRun)
		} else {
			keyCount, err = jobs.Keys().Prune(ctx, pruning)
		}
		jobCount, jobsErr := jobs.Prune(ctx, pruning)
		if err := cmp.Or(err, jobsErr); err != nil {
			return err
		}
		return cmp.Or[error](report.Line(verb+report.Counted(keyCount, "key")+" and "+report.Counted(jobCount, "job")), exit{status: status})
	})
	addFlags(command.Flags(), settings.Value("idle", &idle, settings.Duration(0), "Drop only what no rule needs, and has been idle this long"),
		settings.Switch("dry-run", &dryRun, "List what would go, and change nothing"))
	return command
}

// namedKeys spells out the patterns among some arguments.
func (a *app) namedKeys(ctx context.Context, jobs queue.Queue, args []string) (map[string]bool, error) {
	named := map[string]bool{}
	add := a.onSelection(func(ctx context.Context, selection inspect.Selection) error {
		names, err := selection.Names(ctx)
		for _, name := range names {
			named[name] = true
		}
		return err
	})
	for i := range args {
		if err := add(ctx, jobs, args[i:]); err != nil {
			return nil, err
		}
	}
	return named, nil
}

// forget carries on past a key that must stay, as rm does, and takes it out of named. It stops if the store fails.
func (a *app) forget(ctx context.Context, jobs queue.Queue, named map[string]bool, dryRun bool) (count, status int) {
	overview := a.overview(jobs)
	for _, key := range slices.Sorted(maps.Keys(named)) {
		err := jobs.Forget(ctx, key, dryRun)
		if err == nil && dryRun {
			err = report.Line(fmt.Sprintf("key %q", key))
		}
		if err == nil {
			count++
		} else if !errors.Is(err, keys.ErrNoKey) || !overview.Knows(ctx, key) {
			delete(named, key)
			status = max(status, exitStatus(fmt.Errorf("cannot forget key %q: %w", settings.Shorten(key), err)))
		}
		if status > statusNo {
			clear(named)
			break
		}
	}
	return count, status
}

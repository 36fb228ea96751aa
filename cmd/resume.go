package cmd

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) resumeCommand() *cobra.Command {
	var everyKey bool
	command := &cobra.Command{
		Use:   "resume (KEY | --all)",
		Short: "End a pause",
		Long: `Callers that wait in line go ahead at once. --all ends only the pause of every key, and leaves
keys' own pauses alone. If a guard that was stopped in mid-update holds the key's record, resume continues it.`,
		Example:           "  guard resume backup",
		Args:              keyOrAll(&everyKey),
		ValidArgsFunction: a.completeOneKey,
		RunE: a.onStore(func(ctx context.Context, jobs queue.Queue, args []string) error {
			if everyKey {
				return resumeAll(ctx, jobs.Keys())
			}
			return onKey(func(ctx context.Context, store keys.Keys, key string) error {
				wasPaused, err := store.Resume(ctx, key)
				if err := a.unlessKnown(ctx, jobs, key, err); err != nil {
					return err
				}
				return sayResumed(ctx, store, key, wasPaused)
			})(ctx, jobs, args)
		}),
	}
	addFlags(command.Flags(), settings.Switch("all", &everyKey, "End the pause of every key"))
	return command
}

func sayResumed(ctx context.Context, store keys.Keys, key string, wasPaused bool) error {
	// The status is zero if it cannot be read, and that of a new key if there is no record.
	if status, _ := store.Status(ctx, key); status.AllPaused {
		report.Warn(errors.New("all keys are still paused, until guard resume --all"))
	}
	if !wasPaused {
		return report.Line(fmt.Sprintf("key %q was not paused", key))
	}
	return report.Line(fmt.Sprintf("key %q is resumed", key))
}

func resumeAll(ctx context.Context, store keys.Keys) error {
	wasPaused, err := store.ResumeAll(ctx)
	if err != nil {
		return err
	}
	if !wasPaused {
		return report.Line("there was no pause of all keys")
	}
	return report.Line("all keys are resumed, but for their own pauses")
}

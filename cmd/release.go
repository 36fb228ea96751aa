package cmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"guard/internal/guard"
	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
	"guard/internal/state"
)

func (a *app) releaseCommand() *cobra.Command {
	var key string
	var status int
	command := &cobra.Command{
		Use:   "release --key KEY [--exit N]",
		Short: "Free a key that guard acquire holds for this script",
		Long: `Records N as the result, and returns when the key is free. Only the process that holds the key,
or one that it started, can release it; for any other the status is 1.`,
		Example: `  guard release --key deploy --exit $?`,
		Args:    takes(0, 0),
		RunE: a.onStore(func(ctx context.Context, jobs queue.Queue, _ []string) error {
			if key == "" {
				return errors.New("release needs a key; example: guard release --key deploy")
			}
			err := guard.ReleaseSection(ctx, jobs.Keys(), key, status)
			// The key may have been acquired during an outage, whether or not that is over.
			if fallback, _ := a.settings.Fallback(); fallback != nil && (errors.Is(err, state.ErrUnavailable) || errors.Is(err, keys.ErrNotHolder)) {
				_, unguarded := fallback.(state.NopStore)
				if guard.ReleaseSection(ctx, keys.Keys{Store: fallback, Warn: report.Warn}, key, status) == nil {
					return nil
				} else if unguarded {
					report.Warn(err)
					return nil
				}
			}
			return err
		}),
	}
	addFlags(command.Flags(),
		settings.Value("key,k", &key, settings.Kind[string]{Placeholder: "KEY", Example: "deploy", Parse: settings.ParseKey}, "The key that was acquired"),
		settings.Value("exit", &status, settings.Count(0, 255), "The status to record (default 0)"))
	return command
}

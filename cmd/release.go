package cmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"guard/internal/guard"
	"guard/internal/queue"
	"guard/internal/settings"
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
			fallback, _ := a.settings.Fallback()
			return guard.ReleaseSection(ctx, jobs.Keys(), fallback, key, status)
		}),
	}
	addFlags(command.Flags(),
		settings.Value("key,k", &key, settings.Kind[string]{Placeholder: "KEY", Example: "deploy", Parse: settings.ParseKey}, "The key that was acquired"),
		settings.Value("exit", &status, settings.Count(0, 255), "The status to record (default 0)"))
	return command
}

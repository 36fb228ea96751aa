package cmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"guard/internal/queue"
	"guard/internal/rules"
	"guard/internal/section"
	"guard/internal/settings"
)

func (a *app) releaseCommand() *cobra.Command {
	release := section.Release{Status: rules.NoStatus}
	command := &cobra.Command{
		Use:   "release --key KEY [--owner TEXT] [--exit N]",
		Short: "Free a key that guard acquire holds for this script or owner",
		Long: `Records N as the result, and returns when the key is free. Only the shell that holds the key,
or a subshell of it, can release it; for any other the status is 1. With --owner, any host can release that owner's hold.`,
		Example: `  guard release --key deploy --exit $?`,
		Args:    takes(0, 0),
		RunE: a.onStore(func(ctx context.Context, jobs queue.Queue, _ []string) error {
			if release.Key == "" {
				return errors.New("release needs a key; example: guard release --key deploy")
			}
			release.Owner = a.settings.Hold.Owner
			fallback, _ := a.settings.Fallback()
			return release.From(ctx, jobs.Keys(), fallback)
		}),
	}
	addFlags(command.Flags(),
		settings.Value("key,k", &release.Key, settings.Kind[string]{Placeholder: "KEY", Example: "deploy", Parse: settings.ParseKey}, "The key that was acquired"),
		a.settings.HoldOptions()[0],
		settings.Value("exit", &release.Status, settings.Count(0, 255), "The status to record (default 0; --once-per, --failure-cooldown and --expect-every need it)"))
	return command
}

package cmd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) pauseCommand() *cobra.Command {
	var everyKey, quiet bool
	var span time.Duration
	var reason string
	say := func(subject string, paused keys.Paused) error {
		if quiet {
			return nil
		}
		return report.Line(report.Paused(subject, paused))
	}
	command := &cobra.Command{
		Use:   "pause (KEY | --all) [--for DUR] [--reason TEXT] [-q]",
		Short: "Refuse new runs of a key, or of every key, for a while",
		Long:  "A run under way goes on. A key may be paused before its first run. A pause never shortens one that stands.",
		Example: `  guard pause backup --for 2h
  guard pause --all --reason deploy`,
		Args:              keyOrAll(&everyKey),
		ValidArgsFunction: a.completeOneKey,
		RunE: a.onStore(func(ctx context.Context, jobs queue.Queue, args []string) error {
			if everyKey {
				paused, err := jobs.Keys().PauseAll(ctx, span, reason)
				if err != nil {
					return err
				}
				return say("", paused)
			}
			return onKey(func(ctx context.Context, store keys.Keys, key string) error {
				if strings.Contains(key, "*") && !a.exists(ctx, jobs, key) {
					return fmt.Errorf("pause takes no pattern, and there is no key %q; pause each key, a key that they share with --and-key, or --all", settings.Shorten(key))
				}
				paused, err := store.Pause(ctx, key, span, reason)
				if err != nil {
					return err
				}
				if paused.IsNewKey && !quiet && !a.isKnown(ctx, jobs, key) {
					report.Warn(fmt.Errorf("key %q has not run before; check its spelling with guard status", key))
				}
				return say(key, paused)
			})(ctx, jobs, args)
		}),
	}
	addFlags(command.Flags(),
		settings.Switch("all", &everyKey, "Hold every key, new ones too"),
		settings.Value("for", &span, settings.Duration(time.Nanosecond), "Resume by itself after DUR"),
		settings.Value("reason", &reason, settings.Reason(), "Say why, to every call that is refused"),
		settings.Switch("quiet,q", &quiet, "Print nothing"))
	return command
}

// exists is true also if the store cannot tell.
func (a *app) exists(ctx context.Context, jobs queue.Queue, key string) bool {
	_, err := jobs.Keys().Status(ctx, key)
	return !errors.Is(a.unlessKnown(ctx, jobs, key, err), keys.ErrNoKey)
}

func keyOrAll(everyKey *bool) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if *everyKey {
			return takes(0, 0)(command, args)
		}
		return takes(1, 1)(command, args)
	}
}

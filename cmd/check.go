package cmd

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"guard/internal/keys"
	"guard/internal/report"
	"guard/internal/settings"
)

func (a *app) checkCommand() *cobra.Command {
	var within time.Duration
	command := &cobra.Command{
		Use:               "check KEY --success-within DUR",
		Short:             "Exit 0 if the key succeeded recently enough, and 1 if not",
		Long:              "Prints one line either way, which suits a monitoring probe.",
		Example:           "  guard check backup --success-within 26h",
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeOneKey,
		RunE: a.onStore(onKey(func(ctx context.Context, store keys.Keys, key string) error {
			return check(ctx, store, key, within)
		})),
	}
	addFlags(command.Flags(), settings.Value("success-within", &within, settings.Duration(time.Nanosecond), "How long ago the last success may have ended"))
	return command
}

func check(ctx context.Context, store keys.Keys, key string, within time.Duration) error {
	if within == 0 {
		return errors.New("--success-within is missing; example: guard check backup --success-within 26h")
	}
	v, err := store.Status(ctx, key)
	if err != nil && !errors.Is(err, keys.ErrNoKey) {
		return err
	}
	line, ok := report.Check(key, v, within)
	if err := report.Line(line); err != nil || ok {
		return err
	}
	return exit{status: statusNo}
}

package cmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"guard/internal/keys"
	"guard/internal/queue"
	"guard/internal/report"
)

func (a *app) resetCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "reset KEY",
		Short:             "Clear a key's cooldown, period and quotas",
		Long:              "A live run keeps its slot. The history and a pause stay.",
		Example:           "  guard reset backup",
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeOneKey,
		RunE: a.onStore(func(ctx context.Context, jobs queue.Queue, args []string) error {
			return onKey(func(ctx context.Context, store keys.Keys, key string) error {
				if err := a.unlessKnown(ctx, jobs, key, store.Reset(ctx, key)); err != nil {
					return err
				}
				return report.Line(fmt.Sprintf("key %q is reset", key))
			})(ctx, jobs, args)
		}),
	}
}

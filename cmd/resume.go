package cmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"guard/internal/keys"
	"guard/internal/report"
)

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "resume KEY",
		Short:             "End a key's pause",
		Long:              "Callers that wait in line go ahead at once.",
		Example:           "  guard resume backup",
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeOneKey,
		RunE: a.onStore(onKey(func(ctx context.Context, store keys.Keys, key string) error {
			wasPaused, err := store.Resume(ctx, key)
			if err != nil {
				return err
			}
			if !wasPaused {
				return report.Line(fmt.Sprintf("key %q was not paused", key))
			}
			return report.Line(fmt.Sprintf("key %q is resumed", key))
		})),
	}
}

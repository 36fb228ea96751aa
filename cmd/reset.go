package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"guard/internal/guard"
)

func (a *app) resetCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "reset KEY",
		Short:             "Clear a key's cooldown, period and quotas",
		Long:              "A live run keeps its slot. The history and a pause stay.",
		Example:           "  guard reset backup",
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeOneKey,
		RunE:              func(_ *cobra.Command, args []string) error { return a.withKey(args[0], reset) },
	}
}

func reset(keys guard.Keys, key string) error {
	if err := keys.Reset(key); err != nil {
		return err
	}
	return printLine(fmt.Sprintf("key %q is reset", key))
}

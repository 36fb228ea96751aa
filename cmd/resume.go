package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"guard/internal/guard"
)

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "resume KEY",
		Short:             "End a key's pause",
		Long:              "Callers that wait in line go ahead at once.",
		Example:           "  guard resume backup",
		Args:              takes(1, 1),
		ValidArgsFunction: a.completeOneKey,
		RunE:              func(_ *cobra.Command, args []string) error { return a.withKey(args[0], resume) },
	}
}

func resume(keys guard.Keys, key string) error {
	wasPaused, err := keys.Resume(key)
	if err != nil {
		return err
	}
	if !wasPaused {
		return printLine(fmt.Sprintf("key %q was not paused", key))
	}
	return printLine(fmt.Sprintf("key %q is resumed", key))
}

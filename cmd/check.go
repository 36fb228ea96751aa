package cmd

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"guard/internal/guard"
	"guard/internal/text"
	"guard/internal/timespec"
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
		RunE: func(_ *cobra.Command, args []string) error {
			if within == 0 {
				return errors.New("--success-within is missing; example: guard check backup --success-within 26h")
			}
			return a.withKey(args[0], func(keys guard.Keys, key string) error { return check(keys, key, within) })
		},
	}
	option(flagGroup{command.Flags(), "Flags"}, "success-within", &within, durationKind(time.Nanosecond), "How long ago the last success may have ended")
	return command
}

func check(keys guard.Keys, key string, within time.Duration) error {
	v, err := keys.Status(key)
	line, status := "", statusNo
	switch {
	case errors.Is(err, guard.ErrNoKey):
		line = fmt.Sprintf("failing: no such key: %q has never run, or was forgotten", key)
	case err != nil:
		return err
	case v.Record.SucceededAt.IsZero():
		line = fmt.Sprintf("failing: key %q has never succeeded", key)
	case v.Now.Sub(v.Record.SucceededAt) > within:
		line = fmt.Sprintf("failing: key %q last succeeded %s, which is not within %s", key, ago(v.Record.SucceededAt, v.Now), timespec.FormatDuration(within))
	default:
		line, status = fmt.Sprintf("ok: key %q succeeded %s", key, ago(v.Record.SucceededAt, v.Now)), 0
	}
	if err := printLine(line); err != nil {
		return err
	}
	return exit{status: status}
}

// printLine writes a command's one-line answer.
func printLine(line string) error {
	_, err := fmt.Println(text.Escape(line))
	return err
}

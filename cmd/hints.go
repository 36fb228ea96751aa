package cmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"guard/internal/guard"
	"guard/internal/proc"
	"guard/internal/report"
	"guard/internal/text"
)

// hintAtRepeats names the flags that people expect to add up.
func hintAtRepeats(flags *pflag.FlagSet) {
	if differ(allGiven(flags, "key")) {
		report.Hint("--key is given more than once, and only the last counts; for a further key, use --and-key")
	}
	for _, hook := range []string{"on-success", "on-failure", "on-rejected"} {
		if differ(allGiven(flags, hook)) {
			report.Hint(fmt.Sprintf("--%s is given more than once, and only the last runs; put both commands in one string", hook))
		}
	}
}

func differ(values []string) bool {
	return slices.ContainsFunc(values, func(value string) bool { return value != values[0] })
}

func hintAtSpec(spec guard.Spec) {
	hasQuota := len(spec.Policy.Limits) > 0 || spec.Policy.HasRate()
	// Only on a terminal: under cron one command is one key, which is right, and a hint would be mail.
	if spec.Key == "" && hasQuota && term.IsTerminal(int(proc.Stderr)) {
		report.Hint("with no --key, each different command or argument has a quota of its own")
	}
	for _, script := range []text.Raw{spec.Script, spec.OnSuccess, spec.OnFailure, spec.OnRejected} {
		if proc.MisreadsRedirection(string(script)) {
			report.Hint("/bin/sh reads &> as &, and puts the command in the background; write >log 2>&1, or use bash -c")
			return
		}
	}
}

// hintAtMissingStateDir comes after a command's work, by when one that writes has made the directory.
func (a *app) hintAtMissingStateDir(command *cobra.Command) {
	choice := a.settings.Backend()
	if !command.Flags().Changed("state-dir") || choice.Redis != "" {
		return
	}
	if dir, err := choice.Dir(); err == nil {
		if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
			report.Hint("the state directory " + dir + " does not exist")
		}
	}
}

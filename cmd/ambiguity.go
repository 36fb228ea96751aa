package cmd

// This file refuses the calls that could mean two things. Each message shows how to write what was likely meant.

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"guard/internal/guard"
	"guard/internal/proc"
	"guard/internal/settings"
	"guard/internal/text"
)

// rejectRepeats catches a second value where people expect both to count.
func rejectRepeats(flags *pflag.FlagSet) error {
	for _, repeat := range [][2]string{
		{"key", "for a further key, use --and-key"},
		{settings.ScriptOption, "put both in one string, as in -c 'first && second'"},
		{"config", "it names one file, and further ones go in conf.d beside that"},
	} {
		v := valueOf(flags, repeat[0])
		if v != nil && !v.option.Repeatable && slices.ContainsFunc(v.given, func(given string) bool { return strings.TrimSpace(given) != strings.TrimSpace(v.given[0]) }) {
			return fmt.Errorf("%s is given twice, with different values; %s", flagName(flags.Lookup(repeat[0])), repeat[1])
		}
	}
	return nil
}

// wordBefore is the last word of the command line that is guard's own.
func wordBefore(args []string) string { return os.Args[len(os.Args)-len(args)-1] }

// rejectUnquotedValue catches "--in 2 hours ./job", which would be two seconds and a program called hours.
func rejectUnquotedValue(command *cobra.Command, args []string) (err error) {
	const longestRest = 6
	command.Flags().Visit(func(flag *pflag.Flag) {
		v, given := valueOf(command.Flags(), flag.Name), lastGiven(command.Flags(), flag.Name)
		if v == nil || v.option.Form != settings.Timing || !strings.HasSuffix(wordBefore(args), given) {
			return
		}
		for count := range min(len(args), longestRest) {
			if whole := given + " " + strings.Join(args[:count+1], " "); v.option.Accepts(whole) {
				err = fmt.Errorf("%[1]s %[2]q is followed by %[3]q, which is no program; quote the whole value: %[1]s '%[4]s'", flagName(flag), settings.Shorten(given), settings.Shorten(args[0]), settings.Shorten(whole))
			}
		}
	})
	if err == nil {
		return nil
	}
	if _, missing := proc.Find(args); missing == nil {
		return nil
	}
	return err
}

// rejectSwitchValue catches "--log true -- job", where true(1) would run in place of the job, or of the key's configured command.
func (a *app) rejectSwitchValue(command *cobra.Command, key string, args []string) error {
	flag := endingFlag(command.Flags(), wordBefore(args))
	if len(args) == 0 || flag == nil || flag.NoOptDefVal == "" {
		return nil
	}
	meant := strings.ToLower(args[0])
	switch {
	case meant == "yes" && slices.Contains(args, "--"):
		meant = "true"
	case meant != "true" && meant != "false", len(args) == 1 && !a.settings.HasCommand(key):
		return nil
	}
	return fmt.Errorf("%s takes no separate value, so %s would be the command; write --%s=%s, or put -- before the command", wordBefore(args), args[0], flag.Name, meant)
}

// rejectQuotaWithoutKey catches "xargs guard run --limit 2/1h fetch", where each argument would get a quota of its own.
func rejectQuotaWithoutKey(spec guard.Spec) error {
	hasQuota := len(spec.Policy.Limits) > 0 || spec.Policy.HasRate()
	if spec.Key != "" || !hasQuota || len(spec.Args) == 1 {
		return nil
	}
	_, _ = spec.Resolve()
	return fmt.Errorf("a limit or a rate needs --key, or each different argument would get a quota of its own; name one for all, as in --key api, or keep this command's own with --key %s", text.Quote(spec.Key))
}

// rejectBashRedirection catches "./job &>log", which dash would start in the background and call a success.
func rejectBashRedirection(spec guard.Spec) error {
	for _, script := range spec.Scripts() {
		shell := text.Convert[string](spec.Shell)
		if own := proc.Interpreter(string(script)); own != nil && script == spec.Script {
			shell = own
		}
		if proc.MisreadsRedirection(shell, string(script)) {
			return errors.New("this shell reads &> as &, and would put the command in the background; write >log 2>&1, or add --shell bash")
		}
	}
	return nil
}

// rejectPipeArgument catches "--retry 3 -- upload <(dump)". Such a pipe serves one start in this process: a second attempt
// would read nothing, a job could not open it, and a joiner would take the result of other data.
func rejectPipeArgument(spec guard.Spec, startsLater bool) error {
	if spec.Retries == 0 && !spec.Join && !startsLater {
		return nil
	}
	if path := proc.NamedPipeDescriptor(fmt.Sprint(spec.CommandLine(), spec.EnvFiles)); path != "" {
		return fmt.Errorf("%s is a pipe, as from <(...), so it cannot serve a retry, a job or --join; make it inside the command, as in --shell bash -c 'upload <(dump)'", path)
	}
	return nil
}

// namesKey reports whether the one word of "guard run backup" is a key with a configured command, and not a program.
func (a *app) namesKey(flags *pflag.FlagSet, args []string) (bool, error) {
	if len(args) == 0 || flags.ArgsLenAtDash() >= 0 || flags.Changed("key") || flags.Changed(settings.ScriptOption) {
		return false, nil
	}
	name, isAlone := args[0], len(args) == 1
	if !isAlone && !looksLikeFlag(flags, args[1]) {
		return false, nil
	}
	isJob, byPattern := a.settings.NamesJob(name)
	if !isJob {
		return false, nil
	}
	if _, missing := proc.Find(args); !isAlone || byPattern && missing == nil {
		return false, fmt.Errorf("%q may be a configured key or a program; write --key %s for the key, with any flags, or -- %[2]s for the program", settings.Shorten(name), text.Quote(settings.Shorten(name)))
	}
	return true, nil
}

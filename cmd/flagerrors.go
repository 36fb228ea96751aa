package cmd

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"guard/internal/proc"
	"guard/internal/report"
	"guard/internal/settings"
)

func explainFlagError(command *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if v, ok := invalid.GetFlag().Value.(*value); ok {
			return v.option.BadValue(flagName(invalid.GetFlag()), invalid.GetValue(), invalid.Unwrap())
		}
		return fmt.Errorf("%[1]s takes no value; write just %[1]s", flagName(invalid.GetFlag()))
	}
	if missing, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		if v, ok := missing.GetFlag().Value.(*value); ok {
			return fmt.Errorf("%[1]s needs a value; example: %[1]s %s", flagName(missing.GetFlag()), v.option.Example)
		}
	}
	// Not pflag's own words, which repeat the rest of the argument, and that may be a password.
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return explainUnknownFlag(command, unknown)
	}
	beforeValue, _, _ := strings.Cut(err.Error(), "=")
	return fmt.Errorf("%s; see %s --help", settings.Shorten(beforeValue), command.CommandPath())
}

func explainUnknownFlag(command *cobra.Command, unknown *pflag.NotExistError) error {
	// In "guard add --in 5m", the command is the mistake.
	if args := command.Flags().Args(); !command.HasParent() && len(args) > 0 {
		return rejectUnknownCommand(command, args)
	}
	name := unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		if long, _, _ := strings.Cut(letters, "="); command.Flags().Lookup(long) != nil {
			return fmt.Errorf("-%s needs two dashes", long)
		}
		return fmt.Errorf("unknown flag: -%s; see %s --help", name, command.CommandPath())
	}
	var names, owners []string
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			names = append(names, flag.Name)
		}
	})
	for _, other := range Tree().Commands() {
		if flag := other.Flags().Lookup(name); flag != nil && !flag.Hidden {
			owners = append(owners, other.Name())
		}
	}
	advice := "see " + command.CommandPath() + " --help"
	if len(owners) > 0 {
		advice = "it is a flag of guard " + strings.Join(owners, ", ")
	} else if meant := settings.Nearest(name, names); meant != "" {
		advice = "did you mean --" + meant + "?"
	}
	return fmt.Errorf("unknown flag: --%s; %s", settings.Shorten(name), advice)
}

func flagName(flag *pflag.Flag) string {
	if flag.Name == settings.ScriptOption {
		return "-c"
	}
	return "--" + flag.Name
}

// rejectUnquotedValue catches "--in 2 hours ./job", which would be two seconds and a program called hours.
func rejectUnquotedValue(command *cobra.Command, args []string) (err error) {
	const longestRest = 6
	previous := os.Args[len(os.Args)-len(args)-1]
	command.Flags().Visit(func(flag *pflag.Flag) {
		v, ok := flag.Value.(*value)
		given := lastGiven(command.Flags(), flag.Name)
		if !ok || !strings.HasSuffix(previous, given) || v.Type() != "TIME" && !strings.HasPrefix(v.Type(), "DUR") && v.Type() != "N/DUR" {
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

// rejectSwitchValue catches "--log false", where false would be the command. With no settings, scripts may rely on that.
func (a *app) rejectSwitchValue(command *cobra.Command, key string, args []string) error {
	if len(args) == 0 || args[0] != "true" && args[0] != "false" {
		return nil
	}
	var flag *pflag.Flag
	previous := os.Args[len(os.Args)-len(args)-1]
	if long, isLong := strings.CutPrefix(previous, "--"); isLong {
		flag = command.Flags().Lookup(long)
	} else if len(previous) == 2 && previous[0] == '-' {
		flag = command.Flags().ShorthandLookup(previous[1:])
	}
	if flag == nil || flag.NoOptDefVal == "" {
		return nil
	}
	advice := fmt.Sprintf("%s takes no separate value, so %[2]s is the command; write --%[3]s=%[2]s, or put -- before the command", previous, args[0], flag.Name)
	if a.settings.HasCommand(key) {
		return errors.New(advice)
	} else if len(args) > 1 {
		report.Hint(advice)
	}
	return nil
}

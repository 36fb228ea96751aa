package cmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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
	return fmt.Errorf("%s; %s", settings.Shorten(beforeValue), seeHelp(command))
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
		return fmt.Errorf("unknown flag: -%s; %s", name, seeHelp(command))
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
	advice := seeHelp(command)
	if len(owners) > 0 {
		advice = "it is a flag of guard " + strings.Join(owners, ", ")
	} else if way := settings.WayTo(name); way != "" && command.Flags().Lookup("cooldown") != nil {
		advice = way
	} else if meant := settings.Nearest(name, names); meant != "" {
		advice = "did you mean --" + meant + "?"
	}
	return fmt.Errorf("unknown flag: --%s; %s", settings.Shorten(name), advice)
}

func seeHelp(command *cobra.Command) string {
	return "see guard help" + strings.TrimPrefix(command.CommandPath(), "guard")
}

func flagName(flag *pflag.Flag) string {
	if flag.Name == settings.ScriptOption {
		return "-c"
	}
	return "--" + flag.Name
}

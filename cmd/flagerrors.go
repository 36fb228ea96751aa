package cmd

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"guard/internal/proc"
	"guard/internal/settings"
)

const maxEchoed = 200

// withoutPassword cuts short a URL that may hold one, as when --redis was forgotten or swallowed, and any very long word.
func withoutPassword(argument string) string {
	if scheme, rest, _ := strings.Cut(argument, "://"); strings.ContainsAny(rest, "@?") {
		return scheme + "://..."
	}
	if len(argument) > maxEchoed {
		return strings.ToValidUTF8(argument[:maxEchoed], "") + "..."
	}
	return argument
}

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
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && unknown.GetSpecifiedShortnames() != "" {
		err = fmt.Errorf("unknown flag: -%s", unknown.GetSpecifiedName())
	}
	return fmt.Errorf("%w; see %s --help", err, command.CommandPath())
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
